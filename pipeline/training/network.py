"""Build one seed's Keras model from the user's code, and check that digitlab can train it."""

import json
import re
import warnings
from typing import Any

import keras
import tensorflow as tf

from pipeline import params
from pipeline.errors import Problem
from pipeline.files import Array
from pipeline.training.model_code import ModelCode

SOFTMAX_REMEDY = 'End it with Dense(classes, activation="softmax"), or with a Softmax layer.'
OPS_THAT_KEEP_VALUES = ("Identity", "Cast", "Reshape", "Squeeze")


def start_afresh(seed: int) -> None:
    """This resets TensorFlow's random ops, so no seed may be training meanwhile."""
    # Layer names decide the order of some sums, so they must not count earlier models.
    keras.backend.clear_session(free_memory=False)
    keras.utils.set_random_seed(seed)


def build(
    code: ModelCode, settings: params.Model, shape: tuple[int, ...], classes: int, seed: int
) -> Any:
    """A fresh model, with the weights that this seed starts from."""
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


def values_of(model: Any) -> list[Array]:
    """Its weights, and the state of its random layers."""
    return [variable.numpy() for variable in model.variables]


def assign(model: Any, values: list[Array]) -> None:
    for variable, value in zip(model.variables, values, strict=True):
        variable.assign(value)


def logits_behind(probabilities: Any, model_file: str) -> Any:
    """The input of the model's last softmax, within a trace. A loss from it cannot overflow."""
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
    """The model's whole definition as JSON, or None if any part of it is the user's own code."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Keras warns of each lambda
            config = json.dumps(keras.saving.serialize_keras_object(model))
    except (NotImplementedError, TypeError, ValueError):  # a layer with no usable `get_config`
        return None
    packages = set(re.findall(r'"module": "(\w+)', config))
    if packages != {"keras"} or '"__lambda__"' in config:
        return None
    return config
