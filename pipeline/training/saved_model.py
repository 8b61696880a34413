"""Write a TensorFlow SavedModel whose bytes depend only on its graph and its weights.

dvc.lock holds a hash of these files, so a retraining leaves Git clean only if they repeat.
"""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from pipeline import files
from pipeline.files import Files


def save(serve: Callable[[Any], Any], pixels: int, weights: list[Any]) -> Files:
    """Save a model that has `serve`, which MLflow calls, and can be called as a Keras model."""

    def predict(rows: Any, verbose: int = 0) -> Any:
        return serve(rows)

    inputs = [tf.TensorSpec([None, pixels], tf.float32), tf.TensorSpec([], tf.int32)]
    function = tf.function(predict, input_signature=inputs, autograph=False)
    module = tf.Module()
    module.serve = module.predict = module.__call__ = function
    module.weights = [weight.value for weight in weights]

    # The graph can also use variables that are not weights, such as a random layer's state.
    weight_ids = {id(weight) for weight in module.weights}
    used = function.get_concrete_function().variables
    state = [variable for variable in used if id(variable) not in weight_ids]
    module.state = sorted(state, key=lambda variable: (variable.name, variable.numpy().tobytes()))

    with tempfile.TemporaryDirectory() as scratch:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, scratch, signatures={}, options=options)
        content = files.read(Path(scratch))
    content.pop("fingerprint.pb", None)  # it holds a uuid, and nothing needs it
    content["saved_model.pb"] = _renumber(content["saved_model.pb"])
    return content


def _renumber(content: bytes) -> bytes:
    """Number the graph's names from 0. TensorFlow's numbers depend on what it traced before."""
    saved = SavedModel.FromString(content)
    names = set()
    for function in saved.meta_graphs[0].graph_def.library.function:
        names |= _take_numbered_names(function)
    in_order = sorted(names, key=lambda name: (int(name.rpartition("_")[2]), name))
    new_names = {name: f"{name.rpartition('_')[0]}_id{rank}" for rank, name in enumerate(in_order)}

    # A name is also cited wherever it is used, so replace it throughout the graph's JSON.
    any_name = "|".join(map(re.escape, in_order))
    text = json_format.MessageToJson(saved, indent=None)
    text = re.sub(rf"({any_name})(?!\d)", lambda match: new_names[match[1]], text)
    saved = json_format.Parse(text, SavedModel())
    functions = saved.meta_graphs[0].graph_def.library.function
    functions.sort(key=lambda function: function.signature.name)
    return bytes(saved.SerializeToString(deterministic=True))


def _take_numbered_names(function: Any) -> set[str]:
    """Return the function's numbered names, and delete the attributes that repeat the numbers."""
    names = {function.signature.name}
    for position, argument in enumerate(function.signature.input_arg):
        notes = function.arg_attr[position].attr
        if "_user_specified_name" in notes and notes["_user_specified_name"].s.isdigit():
            names.add(argument.name)
            del notes["_user_specified_name"]
    for node in function.node_def:
        if "_gradient_op_type" in node.attr:
            del node.attr["_gradient_op_type"]
    return {name for name in names if name.rpartition("_")[2].isdecimal()}
