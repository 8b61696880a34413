"""digitlab: is this change really better, and can I reproduce it?"""

import os

# Set before DVC, MLflow or Ray is imported, and inherited by every process that we start.
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
