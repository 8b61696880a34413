"""Save a trained model so that it loads without digitlab or the user's code, and load it again.

A model of Keras's own layers becomes a .keras file. Any other becomes a TensorFlow SavedModel,
which holds the traced graph: `mlflow.keras.load_model` has no way to import a custom layer.
"""

import io
import re
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pipeline import files
from pipeline.data.dataset import Dataset, DatasetInfo
from pipeline.errors import Problem
from pipeline.files import Array, Files
from pipeline.training import device, input_layers, model_folder, network, saved_model
from pipeline.training.fitting import batch_slices
from pipeline.training.model_folder import KERAS_FILE, SAVED_MODEL

PYTHON_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")
CHECKED_EXAMPLES = 16
CHECKED_PIXELS = 50_000


def check_can_be_saved(predict: Any, model_file: str) -> None:
    """Refuse before training what would not work once it is saved."""
    for node in device.graph_nodes(predict):
        if node.op in PYTHON_OPS:
            raise Problem(
                f"The model in {model_file} calls Python as it predicts (at {node.name}), so it "
                "could not be loaded elsewhere. Write that step with keras.ops or TensorFlow ops."
            )


def save(features: Any, model: Any, dataset: Dataset) -> Files:
    """The folder of the model, joined to any `features`. It takes rows of pixels, from 0 to 255."""
    info = dataset.info
    rows = dataset.images["train"][: min(CHECKED_EXAMPLES, 1 + CHECKED_PIXELS // info.row_length)]
    is_stock = all(network.stock_config(part) for part in (features, model) if part is not None)
    # Within a model of its own, the names of its layers cannot clash with those of the other's.
    first = [] if features is None else [keras.Sequential([features], name="digitlab_features")]

    saved = None
    if is_stock:
        layers = model.layers if isinstance(model, keras.Sequential) else [model]
        saved = _as_keras_file([*first, *layers], info, rows)
    if saved is None:
        saved = _as_saved_model([model] if features is None else [features, model], info)
    return model_folder.assemble(saved, info, rows[:1])


def classify(folder: Files, rows: Array) -> Array:
    """Load the folder's model, and return its (rows, classes) probabilities."""
    return _in_batches(_load(folder), rows)


def load_traced(folder: Files, row_length: int) -> Callable[[Array], Array]:
    """As `classify`, for many calls: it is slower to start, and then much quicker."""
    model = _load(folder)
    function = tf.function(lambda rows: model(rows), autograph=False)
    traced = function.get_concrete_function(tf.TensorSpec([None, row_length], tf.float32))
    _in_batches(traced, np.zeros((1, row_length)))  # the first call optimises the graph
    return partial(_in_batches, traced)


def _load(folder: Files) -> Any:
    with files.scratch_copy(folder) as path:
        if KERAS_FILE in folder:
            return keras.saving.load_model(path / KERAS_FILE, compile=False)
        return tf.saved_model.load(str(path / SAVED_MODEL))


def _in_batches(model: Any, rows: Array) -> Array:
    batches = batch_slices(len(rows), values_an_example=rows.shape[1])
    return np.concatenate([model(tf.constant(rows[batch].astype("float32"))) for batch in batches])


def _as_keras_file(layers: list[Any], info: DatasetInfo, rows: Array) -> Files | None:
    """None if the file does not give the model's answers, as when an activation is custom."""
    pixels = keras.Input((info.row_length,), name="pixels")
    x = input_layers.to_images(pixels, info)
    for layer in layers:
        x = layer(x, training=False)  # some random layers would default to training
    served = keras.Model(pixels, x, name="digitlab")
    saved = {KERAS_FILE: _keras_archive(served)}
    try:
        answers = classify(saved, rows)
    except (TypeError, ValueError):
        return None
    return saved if np.allclose(answers, served(rows.astype("float32")), atol=1e-5) else None


def _as_saved_model(models: list[Any], info: DatasetInfo) -> Files:
    def serve(pixels: Any) -> Any:
        x = input_layers.to_images(pixels, info)
        for model in models:
            x = model(x, training=False)
        return tf.cast(x, tf.float32)

    weights = [weight for model in models for weight in model.weights]
    content = saved_model.save(serve, info.row_length, weights)
    return {f"{SAVED_MODEL}/{name}": value for name, value in content.items()}


def _keras_archive(model: Any) -> bytes:
    """The .keras file, less its dates and memory addresses."""
    varying = rb', "(date_saved": "[^"]*"|shared_object_id": \d+)'
    buffer = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.keras")
        model.save(path)
        with zipfile.ZipFile(path) as saved, zipfile.ZipFile(buffer, "w") as archive:
            for name in sorted(saved.namelist()):
                content = saved.read(name)
                if name.endswith(".json"):
                    content = re.sub(varying, b"", content)
                archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()
