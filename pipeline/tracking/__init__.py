"""The store, runs, registry and UI: the only importer of MLflow."""
