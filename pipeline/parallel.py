"""Spread work over the cores, in processes that end with their parent."""

import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from pipeline.errors import Problem

TRIAL_SECONDS = 0.2  # of work in this process, from which the rest is estimated
WORTHWHILE_SECONDS = 1.5  # less work than this does not pay for starting processes
SECONDS_A_CHUNK = 0.1

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_in_order(work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """As `map`, but on all cores once the work proves long. `work` must be picklable."""
    busy_seconds = 0.0
    for done, item in enumerate(items):
        if busy_seconds > TRIAL_SECONDS and cores() > 1:
            seconds_an_item = busy_seconds / done
            if seconds_an_item * (len(items) - done) > WORTHWHILE_SECONDS:
                yield from _map_in_processes(work, items[done:], seconds_an_item)
                return
        started = time.monotonic()
        outcome = work(item)
        if done:  # the first item also pays for imports
            busy_seconds += time.monotonic() - started
        yield outcome


def _map_in_processes(
    work: Callable[[Item], Outcome], items: Sequence[Item], seconds_an_item: float
) -> Iterator[Outcome]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    processes = min(cores(), math.ceil(seconds_an_item * len(items)))
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), follow_parent)
    try:
        yield from pool.map(work, items, chunksize=math.ceil(SECONDS_A_CHUNK / seconds_an_item))
    except BrokenProcessPool as error:
        raise Problem(
            "A process died while reading the data, most likely for lack of memory. Free some, "
            "and run the command again."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def follow_parent() -> None:
    """In a child: leave Ctrl-C to the parent, and end with it, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
