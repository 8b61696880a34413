"""Threads that run TensorFlow side by side, show their progress, and can be stopped."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager

from pipeline import progress

OnProgress = Callable[[int], None]  # told how much more is done. It raises to stop the work


@contextmanager
def opened(
    count: int, title: str, total: int, unit: str, cancelled: threading.Event
) -> Iterator[tuple[ThreadPoolExecutor, OnProgress]]:
    """Leaving the block stops the lanes, as does `cancelled`."""
    stopped = threading.Event()
    with progress.track(title, total, unit) as advance, ThreadPoolExecutor(count) as lanes:

        def on_progress(done: int) -> None:
            if stopped.is_set() or cancelled.is_set():
                raise CancelledError
            advance(done)

        try:
            yield lanes, on_progress
        finally:
            stopped.set()
