"""Load a model as an app would: in a new process, without digitlab or the project's code."""

import os
import subprocess
import sys

from pipeline import files
from pipeline.errors import Problem
from pipeline.files import Files

SCRIPT = """
import gc, os, sys
gc.disable()
sys.modules["pipeline"] = sys.modules["digitlab"] = sys.modules["models"] = None
try:
    import mlflow
    mlflow.keras.load_model(".")
    model = mlflow.pyfunc.load_model(".")
    model.predict(model.input_example)
except Exception as error:
    print(f"{type(error).__name__}: {error}", flush=True)
    os._exit(1)
os._exit(0)
"""
MAX_CAUSE_LENGTH = 300


def check_loads(model: Files, name: str) -> None:
    with files.scratch_copy(model) as folder:
        process = subprocess.run(
            [sys.executable, "-c", SCRIPT],
            cwd=folder,
            env=os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"},
            capture_output=True,
            text=True,
        )
    if process.returncode:
        cause = " ".join(process.stdout.split())[:MAX_CAUSE_LENGTH] or "the process died"
        raise Problem(
            f"The model of {name} does not load through MLflow ({cause}). The champion stays. "
            "Train it again with `dvc repro --force`, and promote that."
        )
