"""A trained network as a folder in MLflow's Keras flavour, and back.

`mlflow.keras.save_model` would put MLflow's import, a time and a uuid into every training run.
Written here, equal weights give equal bytes.
"""

import io
import json
import platform
import re
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pipeline import files
from pipeline.data.dataset import About
from pipeline.files import Array, Files
from pipeline.model.runtime import in_batches, keras
from pipeline.project import KERAS_FILE


def model_folder(network: Any, about: About, example: Array) -> Files:
    python = platform.python_version()
    pinned = [f"{name}=={version(name)}" for name in ("mlflow", "tensorflow", "keras", "numpy")]
    rows = example.astype(float).tolist()
    description = {
        "flavors": {
            "keras": {
                "data": "data",
                "keras_backend": "tensorflow",
                "keras_version": keras.__version__,
                "save_exported_model": False,
            },
            "python_function": {
                "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
                "loader_module": "mlflow.keras",
                "python_version": python,
            },
        },
        "metadata": {"classes": about.classes, "shape": list(about.shape)},
        "mlflow_version": version("mlflow"),
        "saved_input_example_info": {
            "artifact_path": "input_example.json",
            "serving_input_path": "serving_input_example.json",
            "type": "ndarray",
        },
        "signature": {"inputs": _tensor(example.shape[1]), "outputs": _tensor(len(about.classes))},
    }
    conda = {"channels": ["conda-forge"], "name": "mlflow-env"}
    return {
        KERAS_FILE: _archive(_for_serving(network)),
        "data/keras_module.txt": b"keras",
        "MLmodel": _yaml(description),
        "requirements.txt": "\n".join([*pinned, ""]).encode(),
        "conda.yaml": _yaml(
            {**conda, "dependencies": [f"python={python}", "pip", {"pip": pinned}]}
        ),
        "python_env.yaml": _yaml(
            {
                "python": python,
                "build_dependencies": ["pip"],
                "dependencies": ["-r requirements.txt"],
            }
        ),
        "input_example.json": json.dumps(rows).encode(),
        "serving_input_example.json": json.dumps({"inputs": rows}).encode(),
    }


def classify(folder: Files, rows: Array) -> Array:
    """Load the folder's model, and return its (rows, classes) probabilities."""
    with tempfile.TemporaryDirectory() as scratch:
        files.write(Path(scratch), {"model.keras": folder[KERAS_FILE]})
        model = keras.saving.load_model(Path(scratch, "model.keras"), compile=False)
    return in_batches(lambda batch: model(batch.astype("float32")), rows)


def _for_serving(network: Any) -> Any:
    """Put a guard in front that multiplies a row by 255 if it runs from 0 to 1.

    Such a row would otherwise look blank. Stock layers only, so that it loads anywhere.
    """
    layers = keras.layers
    pixels = keras.Input(network.input_shape[1:], name="pixels")
    peak = layers.GlobalMaxPooling1D(name="peak")(layers.Reshape((-1, 1), name="column")(pixels))
    is_bright = layers.ReLU(threshold=1.5, max_value=1, name="is_bright")(peak)
    factor = layers.Rescaling(-254, offset=255, name="factor")(is_bright)
    x = layers.Multiply(name="to_255")([pixels, factor])
    for layer in network.layers:
        x = layer(x)
    return keras.Model(pixels, x, name="digitlab")


def _archive(model: Any) -> bytes:
    """The .keras file, less its dates and memory addresses."""
    buffer = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch, "model.keras"))
        with zipfile.ZipFile(path) as saved, zipfile.ZipFile(buffer, "w") as archive:
            for name in sorted(saved.namelist()):
                content = saved.read(name)
                if name.endswith(".json"):
                    content = re.sub(
                        rb', "(date_saved": "[^"]*"|shared_object_id": \d+)', b"", content
                    )
                archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def _tensor(width: int) -> str:
    return json.dumps(
        [{"type": "tensor", "tensor-spec": {"dtype": "float32", "shape": [-1, width]}}]
    )


def _yaml(value: object) -> bytes:
    buffer, yaml = io.BytesIO(), YAML(typ="safe", pure=True)
    yaml.version = (1, 1)  # MLflow reads with PyYAML, to which a bare `no` is false
    yaml.default_flow_style = False
    yaml.dump(value, buffer)
    return buffer.getvalue()
