"""Load TensorFlow quickly and quietly, set up to give the same bits on any number of cores."""

import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from pipeline.errors import Problem
from pipeline.training import machine

UNUSED_BY_KERAS = ("sklearn", "scipy", "matplotlib", "pandas")


@cache
def load_tensorflow(threads: int = 1, wanted_device: str = "cpu") -> str:
    """Start TensorFlow with these values of `train.threads` and `train.device`.

    Returns the name of the device. A process cannot change either value later.
    """
    import_tensorflow()
    from pipeline.training import device

    return device.set_up(threads, wanted_device)


@cache
def import_tensorflow() -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # errors reach us as exceptions
    os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "1"  # each CPU device gets its own threads
    if machine.onednn_setting() != "default":
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = machine.onednn_setting()

    if sys.platform != "win32":  # a tenth of the import would go to symbols that are never used
        sys.setdlopenflags(os.RTLD_LAZY)

    try:
        with _stderr_held(), _collector_paused(), _hidden(*UNUSED_BY_KERAS):
            import keras  # noqa: F401
            import tensorflow as tf

            tf.config.list_physical_devices()  # the search for GPUs prints notes too
    except ImportError as error:
        raise Problem(
            f"TensorFlow could not be loaded: {error}\nInstall digitlab's requirements again."
        ) from error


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


@contextmanager
def _hidden(*libraries: str) -> Iterator[None]:
    """Make these optional libraries look absent until the block ends."""
    not_loaded = [name for name in libraries if name not in sys.modules]
    for name in not_loaded:
        sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        for name in not_loaded:
            del sys.modules[name]
