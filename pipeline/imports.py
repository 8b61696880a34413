"""Keep a library from importing optional libraries that digitlab does not use with it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def blocked(*names: str) -> Iterator[None]:
    """Make these libraries look absent until the block ends."""
    not_loaded = [name for name in names if name not in sys.modules]
    for name in not_loaded:
        sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        for name in not_loaded:
            del sys.modules[name]
