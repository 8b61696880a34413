"""Trace functions, and look into their graphs."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from pipeline import files
from pipeline.errors import Problem

PYTHON_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")


def trace(function: Any, *inputs: Any) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(*inputs)


def repeat(step: Callable[[Any], Any], count: Any, shape: tuple[int, ...]) -> Any:
    """Within a trace, run `step(0)`, `step(1)` and so on in turn, and stack their float32 results.

    Unlike that of `tf.map_fn`, this loop's condition stays on the host, so a GPU is not waited for.
    """
    _, results = tf.while_loop(
        lambda number, _: number < count,
        lambda number, results: (number + 1, results.write(number, step(number))),
        (0, tf.TensorArray(tf.float32, count, element_shape=shape)),
        parallel_iterations=1,
    )
    return results.stack()


def list_nodes(function: Any) -> list[Any]:
    """Return every op of a traced function, with those inside its loops and branches."""
    graph = function.graph.as_graph_def()
    nodes = list(graph.node)
    for inner_function in graph.library.function:
        nodes += inner_function.node_def
    return nodes


def digest(function: Any) -> str:
    """Return a digest of a traced function's ops, with their attributes and constants."""
    parts = []
    for node in list_nodes(function):
        # TensorFlow numbers its functions by how many it has traced, so their names are left out.
        attributes = [
            value.SerializeToString(deterministic=True)
            for name, value in sorted(node.attr.items())
            if not (name.startswith("_") or value.HasField("func") or value.list.func)
        ]
        parts.append(b"".join([node.op.encode(), *attributes]))
    constants = [tensor for tensor in function.captured_inputs if tensor.dtype.is_numeric]
    return files.sha256(b"".join(sorted(parts) + [one.numpy().tobytes() for one in constants]))


def find_python_op(function: Any) -> Any:
    return next((node for node in list_nodes(function) if node.op in PYTHON_OPS), None)


def check_can_be_saved(function: Any, model_file: str) -> None:
    if node := find_python_op(function):
        raise Problem(
            f"The model in {model_file} calls Python as it predicts (at {node.name}), so it "
            "could not be loaded elsewhere. Write that step with keras.ops or TensorFlow ops."
        )
