"""Show a job's progress: as a bar in a terminal, and otherwise as lines in the log."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 10

log = logging.getLogger(__name__)


class Bar(tqdm):  # type: ignore[type-arg]
    """A tqdm with a thread lock. The default lock is a semaphore, which a killed process leaks."""


Bar.set_lock(threading.RLock())


@contextmanager
def track(title: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of units that were just finished."""
    bar = Bar(
        desc=title, total=total, unit=unit, unit_scale=True, leave=False, disable=None, delay=0.2
    )
    started = last_line = time.monotonic()
    done = 0

    def advance(count: int) -> None:
        nonlocal done, last_line
        done += count
        bar.update(count)
        now = time.monotonic()
        if bar.disable and now - last_line > SECONDS_BETWEEN_LINES:
            last_line = now
            log.info(tqdm.format_meter(done, total or 0, now - started, 0, title, unit=unit))

    with bar:
        yield advance
