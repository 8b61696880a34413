"""Turn the failure of a TensorFlow op into one message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from pipeline.errors import Problem
from pipeline.training.device import CPU_REMEDY
from pipeline.training.model_code import MEND_REMEDY


@contextmanager
def memory_errors_explained() -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        raise Problem(
            "Training ran out of memory. Lower train.batch_size, use a smaller model or, on a "
            f"GPU, {CPU_REMEDY}."
        ) from error


@contextmanager
def op_errors_explained(model_file: str) -> Iterator[None]:
    try:
        with memory_errors_explained():
            yield
    except tf.errors.OpError as error:
        raise Problem(_explain(error.message, model_file)) from error


def _explain(message: str, model_file: str) -> str:
    """TensorFlow's message lists the Python lines that made the op, and ends with the cause."""
    lines = [f"{model_file} failed in training."]
    for folder, path, number in re.findall(r'File "(.*)/(models/[^"]+)", line (\d+)', message):
        if not folder.endswith("keras/src"):
            lines.append(f"  {path}, line {number}")
    cause = " ".join(message.strip().split("\n\n")[-1].split())
    lines.append(cause)
    if "determinis" in cause.lower():
        lines.append(f"That op cannot give repeatable results. Replace it, or {CPU_REMEDY}.")
    else:
        lines.append(MEND_REMEDY)
    return "\n".join(lines)
