"""Load TensorFlow quickly and quietly, set up to give the same bits on any number of cores."""

import gc
import os
import platform
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from pipeline import imports, parallel
from pipeline.training import resources

UNUSED_BY_KERAS = ("sklearn", "scipy", "matplotlib", "pandas")


@cache
def load_tensorflow(threads: int, /) -> None:
    """Start TensorFlow with this many threads for each seed. A process can do so only once."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # errors reach us as exceptions
    os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "1"  # each CPU device has threads of its own
    if onednn_setting() != "default":
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = onednn_setting()

    with _stderr_held(), _collector_paused(), imports.blocked(*UNUSED_BY_KERAS):
        import keras  # noqa: F401
        import tensorflow as tf

        gpus = tf.config.list_physical_devices("GPU")

    for gpu in gpus:
        tf.config.experimental.set_memory_growth(gpu, True)
    tf.config.experimental.enable_op_determinism()
    tf.config.experimental.enable_tensor_float_32_execution(False)

    # Bits follow the number of threads within an op, and not how many ops run at once.
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(parallel.cores())
    if threads > 1:
        # Seeds that run at once each get a CPU device, so that they do not share those threads.
        device = tf.config.LogicalDeviceConfiguration()
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [device] * resources.seed_slots(threads))


def onednn_setting() -> str:
    """TensorFlow turns oneDNN on for only some of the x86 processors that it speeds up.

    With AVX2 it is twice as fast for a convolution. Without, it is over ten times slower.
    """
    if "TF_ENABLE_ONEDNN_OPTS" in os.environ:
        return os.environ["TF_ENABLE_ONEDNN_OPTS"]
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return "default"
    has_avx2 = {"AVX2", "X86_V3"} & set(vector_instructions())
    is_capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in ("SSE41", "AVX")
    return "1" if has_avx2 and not is_capped else "0"


def vector_instructions() -> list[str]:
    extensions = np.show_config("dicts")["SIMD Extensions"]
    return [*extensions.get("baseline", []), *extensions.get("found", [])]


@contextmanager
def _stderr_held() -> Iterator[None]:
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


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Importing TensorFlow makes a million objects, and none of them is garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
