"""Load TensorFlow and MLflow sooner, by keeping them from loading what they will not use."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

UNUSED_BY_KERAS = ("sklearn", "scipy", "matplotlib", "pandas")
UNUSED_BY_MLFLOW = ("sklearn", "scipy", "pandas", "pyarrow")


@contextmanager
def blocked(*names: str) -> Iterator[None]:
    """Make these optional libraries look absent until the block ends."""
    not_loaded = [name for name in names if name not in sys.modules]
    for name in not_loaded:
        sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        for name in not_loaded:
            del sys.modules[name]


@contextmanager
def collector_paused() -> Iterator[None]:
    """For an import that makes a million objects, none of which is garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
