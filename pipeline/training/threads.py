"""A pool of threads that run TensorFlow side by side, show their progress, and can be stopped."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager

from pipeline import progress

OnProgress = Callable[[int], None]  # takes the units just finished, and raises to stop the work


@contextmanager
def opened(
    count: int, title: str, total: int, unit: str
) -> Iterator[tuple[ThreadPoolExecutor, OnProgress]]:
    """The threads stop when the block ends, as it does on an error or on Ctrl-C."""
    stopped = threading.Event()
    with progress.track(title, total, unit) as advance, ThreadPoolExecutor(count) as pool:

        def on_progress(done: int) -> None:
            if stopped.is_set():
                raise CancelledError
            advance(done)

        try:
            yield pool, on_progress
        finally:
            stopped.set()
