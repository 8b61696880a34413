"""Spread work over the cores, in processes that end with their parent."""

import io
import logging
import math
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from pipeline.errors import Problem

TRIAL_SECONDS = 0.2  # this much work is done in the calling process, to estimate the rest
WORTHWHILE_SECONDS = 1.5  # less work than this does not pay for starting processes
SECONDS_PER_CHUNK = 0.1
KILLED = -9  # the exit code after SIGKILL, which Linux sends when memory runs out

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class ProcessPool(ProcessPoolExecutor):
    """The standard pool, which can also kill its workers, and say why one of them died."""

    def __init__(self, count: int) -> None:
        self._scratch = tempfile.TemporaryDirectory()  # a killed worker cannot clean up
        context = multiprocessing.get_context("spawn")
        super().__init__(count, context, _start_worker, (self._scratch.name,))
        self._workers: set[BaseProcess] = set()
        self.has_ended = False

    def submit(
        self, task: Callable[..., Outcome], /, *args: Any, **options: Any
    ) -> Future[Outcome]:
        others = set(multiprocessing.active_children())
        future = super().submit(task, *args, **options)
        self._workers |= set(multiprocessing.active_children()) - others
        return future

    def kill(self) -> None:
        self.has_ended = True
        for worker in self._workers:
            worker.kill()
        self.shutdown(cancel_futures=True)
        self._scratch.cleanup()

    @contextmanager
    def deaths_explained(self, memory_remedy: str) -> Iterator[None]:
        try:
            yield
        except BrokenProcessPool as error:
            self.shutdown()  # this ends the other workers with SIGTERM
            codes = {worker.exitcode or 0 for worker in self._workers} - {-signal.SIGTERM}
            code = min(codes, default=-signal.SIGTERM)
            self.kill()
            if code == KILLED:
                raise Problem(
                    "A worker process was killed, most likely for lack of memory. "
                    f"{memory_remedy}, and run the command again."
                ) from error
            cause = f"exit status {code}" if code >= 0 else signal.strsignal(-code)
            raise Problem(
                f"A worker process ended unexpectedly ({cause}). Look for the cause in any output "
                "above, and in the native libraries that your code calls."
            ) from error


def map_in_order(work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """Work like `map`, but on all cores once the work proves long. `work` must be picklable."""
    busy_seconds = 0.0
    for done, item in enumerate(items):
        if busy_seconds > TRIAL_SECONDS and cores() > 1:
            seconds_per_item = busy_seconds / done
            if seconds_per_item * (len(items) - done) > WORTHWHILE_SECONDS:
                yield from _map_in_processes(work, items[done:], seconds_per_item)
                return
        started = time.monotonic()
        outcome = work(item)
        if done:  # the first item also pays for imports
            busy_seconds += time.monotonic() - started
        yield outcome


def _map_in_processes(
    work: Callable[[Item], Outcome], items: Sequence[Item], seconds_per_item: float
) -> Iterator[Outcome]:
    pool = ProcessPool(min(cores(), math.ceil(seconds_per_item * len(items))))
    chunk_size = math.ceil(SECONDS_PER_CHUNK / seconds_per_item)
    try:
        with pool.deaths_explained("Free some memory"):
            yield from pool.map(work, items, chunksize=chunk_size)
    finally:
        pool.kill()


def _start_worker(scratch: str) -> None:
    """Leave Ctrl-C to the parent, end when it ends, and show notes as it does."""
    tempfile.tempdir = scratch
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a killed worker cannot flush its output
        sys.stdout.reconfigure(line_buffering=True)
    log = logging.getLogger("pipeline")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    log.propagate = False


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
