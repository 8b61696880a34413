"""The MLflow store, its runs, its registry and its UI. Only this package imports MLflow."""
