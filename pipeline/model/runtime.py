"""Start TensorFlow quickly and quietly, on the right device. Import `tf` and `keras` from here."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pipeline import provenance
from pipeline.console import Problem, collector_paused, note
from pipeline.files import Array

__all__ = ["LANES", "choose_device", "describe", "in_batches", "keras", "tf"]

LANES = min(4, provenance.cores())  # seeds that train at once on a CPU


@contextmanager
def _hold_stderr() -> Iterator[None]:
    """TensorFlow's C++ start-up notes ignore every log setting. Show them only on a failure."""
    stderr = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(stderr, held.read())
            raise
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")  # errors still show
if hasattr(os, "RTLD_LAZY"):
    sys.setdlopenflags(os.RTLD_LAZY)  # a tenth of the import is binding symbols that go unused
with _hold_stderr(), collector_paused():
    import keras
    import tensorflow as tf

    GPUS = tf.config.list_physical_devices("GPU")

for gpu in GPUS:
    tf.config.experimental.set_memory_growth(gpu, True)
tf.config.threading.set_inter_op_parallelism_threads(LANES)
tf.config.experimental.enable_op_determinism()
tf.config.experimental.enable_tensor_float_32_execution(False)


def choose_device(wanted: str) -> str:
    """Turn `train.device` into a TensorFlow device name."""
    if wanted == "cpu":
        return "/CPU:0"
    if GPUS:
        return "/GPU:0"
    cause = "TensorFlow finds no GPU."
    if _driver_sees_gpu():
        cause = (
            "The NVIDIA driver sees a GPU, but TensorFlow does not. Check CUDA_VISIBLE_DEVICES, "
            f"and run: {sys.executable} -m pip install 'tensorflow[and-cuda]=={tf.__version__}'"
        )
        if wanted == "auto":
            note(cause)
    if wanted == "gpu":
        raise Problem(f"train.device is gpu. {cause}\nTo train without one, set it to auto or cpu.")
    return "/CPU:0"


def describe(device: str) -> str:
    if "CPU" in device:
        return "CPU"
    return f"GPU {tf.config.experimental.get_device_details(GPUS[0]).get('device_name', '')}"


def in_batches(predict: Callable[[Array], Any], rows: Array) -> Array:
    """The batch size follows the image size alone, because it can move the last bit."""
    size = max(1, 400_000 // rows.shape[1])
    return np.concatenate([predict(rows[i : i + size]) for i in range(0, len(rows), size)])


def _driver_sees_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    return tool is not None and b"GPU 0" in subprocess.run([tool, "-L"], capture_output=True).stdout
