"""Build one seed's Keras model from the user's code, and check that digitlab can train it."""

import inspect
import json
import re
import warnings
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pipeline import files, params
from pipeline.errors import Problem
from pipeline.files import Array
from pipeline.training import global_settings, graphs
from pipeline.training.model_code import ModelCode

SOFTMAX_REMEDY = 'End it with Dense(classes, activation="softmax"), or with a Softmax layer.'
OPS_THAT_KEEP_VALUES = ("Identity", "Cast", "Reshape", "Squeeze")


def start_afresh(seed: int) -> None:
    """Undo what earlier models did. No seed may be training, because this resets random ops."""
    global_settings.restore()
    # Layer names decide the order of some sums, so they must not count earlier models.
    keras.backend.clear_session(free_memory=False)
    keras.utils.set_random_seed(seed)


def build(
    code: ModelCode, settings: params.Model, shape: tuple[int, ...], classes: int, seed: int
) -> Any:
    """Return a new model, with the weights that this seed starts from."""
    start_afresh(seed)
    model = code.import_functions(settings).build(shape, classes)

    if not isinstance(model, keras.Model):
        raise Problem(
            f"In {settings.file}, `build` returned {type(model).__name__}. Return a keras.Model, "
            "such as keras.Sequential([keras.Input(shape), ...])."
        )
    for method in ("train_step", "compute_loss"):
        if getattr(type(model), method) is not getattr(keras.Model, method):
            raise Problem(
                f"The model in {settings.file} has its own `{method}`, which digitlab would not "
                "run. Remove it, and add any extra loss with `self.add_loss` in a layer."
            )

    if isinstance(model, keras.Sequential | keras.Function) and model.built:
        _check_input(model, shape, settings.file)

    # A subclassed model makes its weights on its first call.
    output = model(tf.zeros((2, *shape)), training=False)
    wanted_shape = (2, classes)
    if not tf.is_tensor(output) or tuple(output.shape) != wanted_shape:
        shapes = keras.tree.map_structure(lambda tensor: tuple(tensor.shape), output)
        raise Problem(
            f"For 2 pictures, the model in {settings.file} gives the shape {shapes}. It should "
            f"give {wanted_shape}: one probability for each class. {SOFTMAX_REMEDY}"
        )
    if not model.trainable_weights:
        raise Problem(f"The model in {settings.file} has no trainable weights. Unfreeze a layer.")
    return model


def _check_input(model: Any, shape: tuple[int, ...], model_file: str) -> None:
    shapes = [tensor.shape[1:] for tensor in model.inputs]
    if len(shapes) != 1 or len(shapes[0]) < min(2, len(shape)):
        raise Problem(
            f"The model in {model_file} takes {' and '.join(map(str, shapes))}, so it cannot take "
            f"pictures of the shape {shape}. Start it with keras.Input(shape), and "
            "then with Flatten() if it needs rows."
        )


def read_variables(model: Any) -> Array:
    """Return the bytes of its weights and random state. NumPy cannot save bfloat16 as such."""
    content = b"".join(variable.numpy().tobytes() for variable in model.variables)
    return np.frombuffer(content, np.uint8)


def assign_variables(model: Any, content: Array) -> None:
    offset = 0
    for variable in model.variables:
        old = variable.numpy()
        variable.assign(np.frombuffer(content, old.dtype, old.size, offset).reshape(old.shape))
        offset += old.nbytes


def list_layers(model: Any) -> Any:
    """Return all its layers. Keras has no public way to reach those inside a custom layer."""
    return model._flatten_layers()


def avoid_cudnn_rnn(model: Any) -> None:
    """With a GPU present, a GRU or an LSTM would be traced as an op that no CPU can run."""
    for layer in list_layers(model):
        if isinstance(layer, keras.layers.GRU | keras.layers.LSTM):
            layer.use_cudnn = False


def trace_forward(model: Any, shape: tuple[int, ...]) -> Any:
    return graphs.trace(lambda x: model(x, training=False), tf.TensorSpec([None, *shape]))


def digest(model: Any, layers: str) -> str:
    """Return a digest of `layers`, the model's variables, and Keras's global settings."""
    variables = [(one.trainable, files.sha256(one.numpy().tobytes())) for one in model.variables]
    return files.sha256(f"{layers} {variables} {global_settings.describe()}".encode())


def logits_behind(probabilities: Any, model_file: str) -> Any:
    """Return the input of the last softmax, within a trace. A loss from it cannot overflow."""
    op = probabilities.op
    while op.type in OPS_THAT_KEEP_VALUES:
        op = op.inputs[0].op
    classes = probabilities.shape[-1]
    if op.type != "Softmax" or classes not in (None, op.inputs[0].shape[-1]):
        raise Problem(f"The model in {model_file} does not end in a softmax. {SOFTMAX_REMEDY}")
    logits = tf.cast(op.inputs[0], tf.float32)
    if logits.shape.rank != 2:
        logits = tf.reshape(logits, (-1, logits.shape[-1]))
    return logits


def stock_config(model: Any) -> str | None:
    """Return the model's definition as JSON, or None if any part of it is the user's own code."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Keras warns of each lambda
            config = json.dumps(keras.saving.serialize_keras_object(model))
    except (NotImplementedError, TypeError, ValueError):  # a layer has no usable `get_config`
        return None
    packages = set(re.findall(r'"module": "(\w+)', config))
    # Keras saves a function of the user's that is named `gelu` as its own `gelu`.
    settings = [value for layer in list_layers(model) for value in vars(layer).values()]
    packages |= {one.__module__.partition(".")[0] for one in settings if inspect.isfunction(one)}
    return config if packages == {"keras"} and '"__lambda__"' not in config else None
