"""Save a trained model so that it loads without digitlab or the user's code, and load it again.

A model of Keras's own layers becomes a .keras file. Any other becomes a TensorFlow SavedModel,
which holds the traced graph: `mlflow.keras.load_model` has no way to import a custom layer.
"""

import io
import json
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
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
from pipeline.training import (
    device,
    global_settings,
    graphs,
    input_layers,
    model_folder,
    network,
    saved_model,
)
from pipeline.training.fitting import batch_slices
from pipeline.training.model_folder import KERAS_FILE, SAVED_MODEL
from pipeline.training.output import TrainOutput

VARYING_KEYS = ("date_saved", "shared_object_id")  # in the JSON of a .keras file

# `_checked` runs the saved model on a sample of the test examples.
MIN_CHECKED = 16
MAX_CHECKED = 500
CHECKED_PIXELS = 2_500_000
MAX_PROBABILITY_GAP = 0.05  # 16-bit layers can round a probability by nearly this much


def save(features: Any, model: Any, dataset: Dataset, output: TrainOutput, file: str) -> Files:
    """Return the folder of one model that joins any `features` to this one, and takes pixels."""
    parts = [model] if features is None else [features, model]
    if all(map(network.stock_config, parts)):
        # A config can be incomplete, as when an attribute was changed after the layer was made.
        with suppress(Problem, TypeError, ValueError):
            return _checked(_as_keras_file(features, model, dataset.info), dataset, output, file)
    network.avoid_cudnn_rnn(model)
    return _checked(_as_saved_model(parts, dataset.info), dataset, output, file)


def _checked(saved: Files, dataset: Dataset, output: TrainOutput, model_file: str) -> Files:
    """Load the saved model as an app would, on the CPU, and compare it with the seed's answers."""
    images = dataset.images["test"]
    count = np.clip(CHECKED_PIXELS // dataset.info.row_length, MIN_CHECKED, MAX_CHECKED)
    sample = np.unique(np.linspace(0, len(images) - 1, count).astype(int))
    global_settings.restore()
    with tf.device(device.CPU):
        probabilities = classify(saved, images[sample])

    found = probabilities[np.arange(len(sample)), output.predicted["test"][sample]]
    expected = output.test_confidence[sample]
    if output.environment["device"] != "CPU":  # a GPU rounds differently, so only the answer counts
        expected = probabilities.max(axis=1)
    differing = np.count_nonzero(~np.isclose(found, expected, rtol=0, atol=MAX_PROBABILITY_GAP))
    if differing:
        raise Problem(
            f"Once saved, the model in {model_file} answers {differing} of {len(sample)} test "
            "examples differently, so no result was written. A model must not be random when it "
            "predicts, and must be the same each time that it is built with one seed. Remove any "
            "`training=True`, and give any `np.random.default_rng()` a seed."
        )
    return model_folder.assemble(saved, dataset)


def classify(folder: Files, rows: Array) -> Array:
    """Load the folder's model, and return its (rows, classes) probabilities."""
    return _in_batches(_load(folder), rows)


def load_traced(folder: Files, row_length: int) -> Callable[[Array], Array]:
    """Return a function like `classify`, which is slower to load but much quicker per call."""
    model = _load(folder)
    traced = graphs.trace(lambda rows: model(rows), tf.TensorSpec([None, row_length], tf.float32))
    _in_batches(traced, np.zeros((1, row_length)))  # the first call optimises the graph
    return partial(_in_batches, traced)


def _load(folder: Files) -> Any:
    with files.scratch_copy(folder) as path:
        if KERAS_FILE in folder:
            return keras.saving.load_model(path / KERAS_FILE, compile=False)
        return tf.saved_model.load(str(path / SAVED_MODEL))


def _in_batches(model: Any, rows: Array) -> Array:
    batches = batch_slices(len(rows), values_per_example=rows.shape[1])
    return np.concatenate([model(tf.constant(_to_floats(rows[batch]))) for batch in batches])


def _to_floats(rows: Array) -> Array:
    """A saved model takes a nearly black picture to run from 0 to 1, so send it on that scale."""
    floats = rows.astype(np.float32)
    if rows.dtype == np.uint8:
        floats[rows.max(axis=1) <= input_layers.MAX_FRACTION] /= 255
    return floats


def _as_keras_file(features: Any, model: Any, info: DatasetInfo) -> Files:
    layers = model.layers if isinstance(model, keras.Sequential) else [model]
    if features is not None:
        # Inside another model, its layers' names cannot clash with those of the trained ones.
        layers = [keras.Sequential([features], name="digitlab_features"), *layers]
    pixels = keras.Input((info.row_length,), name="pixels")
    x = input_layers.to_images(pixels, info)
    for layer in layers:
        x = layer(x, training=False)  # some random layers would default to training
    served = keras.Model(pixels, x, name="digitlab")
    return {KERAS_FILE: _keras_archive(served)}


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
    """Return the .keras file without its dates and memory addresses, so that its bytes repeat."""

    def drop_varying(fields: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in fields.items() if key not in VARYING_KEYS}

    buffer = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.keras")
        model.save(path)
        with zipfile.ZipFile(path) as saved, zipfile.ZipFile(buffer, "w") as archive:
            for name in sorted(saved.namelist()):
                content = saved.read(name)
                if name.endswith(".json"):
                    content = json.dumps(json.loads(content, object_hook=drop_varying)).encode()
                archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()
