"""Turn the failure of a TensorFlow op into one message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from pipeline.errors import Problem
from pipeline.training.device import CPU_REMEDY, DRIVER_REMEDY
from pipeline.training.model_code import MODEL_REMEDY

# When a copy to the GPU finds no room, TensorFlow raises an InternalError that says this.
NO_ROOM_FOR_A_COPY = "Dst tensor is not initialized"
DRIVER_FAULTS = r"(?i)\bPTX|no kernel image|CUDA_ERROR|CUDNN_STATUS|CUBLAS_STATUS|No DNN|DNN lib"


@contextmanager
def machine_errors_explained() -> Iterator[None]:
    """Explain the failures that are not the model's fault, and let the others pass."""
    try:
        yield
    except tf.errors.OpError as error:
        if isinstance(error, tf.errors.ResourceExhaustedError):
            raise Problem(
                "Training ran out of memory. Lower train.batch_size, use a smaller model or, on a "
                f"GPU, {CPU_REMEDY}."
            ) from error
        if NO_ROOM_FOR_A_COPY in error.message:
            raise Problem(
                "The training data and the model do not fit in the GPU's free memory. Lower "
                f"data.size, stop other jobs on the GPU, or {CPU_REMEDY}."
            ) from error
        if re.search(DRIVER_FAULTS, _cause(error)):
            raise Problem(
                f"The GPU's driver or libraries failed: {_cause(error)}\n"
                f"{DRIVER_REMEDY}, install the `gpu` extra again, or {CPU_REMEDY}."
            ) from error
        raise


@contextmanager
def op_errors_explained(model_file: str) -> Iterator[None]:
    try:
        with machine_errors_explained():
            yield
    except tf.errors.OpError as error:
        raise Problem(_blame_model(error, model_file)) from error


def _blame_model(error: tf.errors.OpError, model_file: str) -> str:
    lines = [f"{model_file} failed in training."]
    frames = re.findall(r'File "(.*)/(models/[^"]+)", line (\d+)', error.message)
    for folder, path, number in frames:
        if not folder.endswith("keras/src"):
            lines.append(f"  {path}, line {number}")
    lines.append(_cause(error))
    if "determinis" in _cause(error).lower():
        lines.append(f"That op cannot give repeatable results. Replace it, or {CPU_REMEDY}.")
    else:
        lines.append(MODEL_REMEDY)
    return "\n".join(lines)


def _cause(error: tf.errors.OpError) -> str:
    """TensorFlow's message lists the Python lines that made the op, and ends with the cause."""
    return " ".join(error.message.strip().split("\n\n")[-1].split())
