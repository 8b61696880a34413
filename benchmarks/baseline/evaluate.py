"""Score the saved model on the test split and add the result to its MLflow run."""

import json
from pathlib import Path

import keras
import mlflow
import numpy as np

data = np.load("mnist.npz")
model = keras.models.load_model("model.keras")
loss, accuracy = model.evaluate(
    data["x_test"].astype("float32") / 255, data["y_test"], batch_size=1000, verbose=0
)
metrics = {"test_loss": loss, "test_accuracy": accuracy}

mlflow.set_tracking_uri("sqlite:///mlflow.db")
with mlflow.start_run(run_id=Path("run_id.txt").read_text()):
    mlflow.log_metrics(metrics)
Path("metrics.json").write_text(json.dumps(metrics))
print(metrics)
