"""The files around a saved model that make it a folder in MLflow's Keras flavour.

`mlflow.keras.save_model` would put MLflow's import, a time and a uuid into every training run.
Here, equal weights give equal bytes.
"""

import io
import json
import platform
from importlib.metadata import version

from ruamel.yaml import YAML

from pipeline import files
from pipeline.data.dataset import Dataset
from pipeline.files import Files

# A folder holds one of these two.
KERAS_FILE = "data/model.keras"
SAVED_MODEL = "data/model"

REQUIREMENTS = ("mlflow", "tensorflow", "keras", "numpy")


def assemble(saved: Files, dataset: Dataset) -> Files:
    """Return the whole folder. `saved` holds the model itself."""
    python = platform.python_version()
    pins = [f"{library}=={version(library)}" for library in REQUIREMENTS]
    info = dataset.info
    rows = dataset.images["train"][:1].astype(float).tolist()
    description = {
        "flavors": {
            "keras": {
                "data": "data",
                "keras_backend": "tensorflow",
                "keras_version": version("keras"),
                "save_exported_model": KERAS_FILE not in saved,
            },
            "python_function": {
                "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
                "loader_module": "mlflow.keras",
                "python_version": python,
            },
        },
        "metadata": {
            "classes": info.classes,
            "shape": list(info.preparation.image_shape),
            "prepare": info.preparation.method,
        },
        "mlflow_version": version("mlflow"),
        "saved_input_example_info": {
            "artifact_path": "input_example.json",
            "serving_input_path": "serving_input_example.json",
            "type": "ndarray",
        },
        "signature": {
            "inputs": _rows_signature(info.row_length),
            "outputs": _rows_signature(len(info.classes)),
        },
    }
    conda = {
        "name": "mlflow-env",
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": pins}],
    }
    virtualenv = {
        "python": python,
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    return {
        **saved,
        "data/keras_module.txt": b"keras",
        "MLmodel": _to_yaml(description),
        "requirements.txt": "\n".join([*pins, ""]).encode(),
        "conda.yaml": _to_yaml(conda),
        "python_env.yaml": _to_yaml(virtualenv),
        "input_example.json": json.dumps(rows).encode(),
        "serving_input_example.json": json.dumps({"inputs": rows}).encode(),
    }


def digest(folder: Files) -> str:
    """Return the SHA-256 of the model itself, without the files that describe its environment."""
    if KERAS_FILE in folder:
        return files.sha256(folder[KERAS_FILE])
    saved = {name: folder[name] for name in folder if name.startswith(f"{SAVED_MODEL}/")}
    return files.combine(files.digests(saved))


def _rows_signature(width: int) -> str:
    spec = {"dtype": "float32", "shape": [-1, width]}
    return json.dumps([{"type": "tensor", "tensor-spec": spec}])


def _to_yaml(value: object) -> bytes:
    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)  # MLflow reads with PyYAML, to which a bare `no` is false
    yaml.default_flow_style = False
    buffer = io.BytesIO()
    yaml.dump(value, buffer)
    return buffer.getvalue()
