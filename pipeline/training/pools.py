"""Where seeds are trained on this machine: in this process, or in worker processes."""

import logging
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, wait
from pathlib import Path
from typing import Any, TypeVar

from pipeline.data.dataset import Dataset
from pipeline.parallel import ProcessPool
from pipeline.params import Train
from pipeline.training import resources, worker
from pipeline.training.job import Job
from pipeline.training.output import TrainOutput

SECONDS_BETWEEN_POLLS = 0.02
SECONDS_TO_FINISH = 1  # waiting for a short task is quicker than starting a new worker

Answer = TypeVar("Answer")

log = logging.getLogger(__name__)


class Pool:
    """Runs the tasks of worker.py. This base class runs them in the calling process."""

    is_remote = False
    _has_advised = False

    def advise_on_threads(self, job: Job) -> None:
        """Say once if a large model that trains alone leaves most of the cores idle."""
        if self._has_advised or self.count_slots() > 1 or job.network.is_on_gpu:
            return
        if advice := resources.advise_on_threads(job.recipe.train, job.network.size):
            log.info(advice)
            self._has_advised = True

    def count_slots(self) -> int:
        """Return how many recipes should be in training at once."""
        return 1

    def run(
        self, task: Callable[..., Answer], dataset: Dataset, train: Train, *args: Any
    ) -> Answer:
        """Return `task(dataset, *args)`, from a process that has these threads and this device."""
        return task(dataset, *args)

    def train_seeds(self, dataset: Dataset, job: Job, seeds: list[int]) -> Iterator[TrainOutput]:
        return worker.trainer_for(dataset, job.recipe).train_seeds(job, seeds)

    def close(self) -> None:
        """Stop any workers."""


class LocalProcesses(Pool):
    """Worker processes, which leave the caller free to log, and can be stopped at any moment.

    While `cancelled` is set, no task starts, a long one is killed, and CancelledError is raised.
    """

    def __init__(self, count: int = 1, cancelled: threading.Event | None = None) -> None:
        self._count = count
        self._cancelled = cancelled or threading.Event()
        # A process cannot change its threads or its device, so each pair of them gets a pool.
        self._pools: dict[tuple[int, str], ProcessPool] = {}
        self._scratch = tempfile.TemporaryDirectory()
        self._saved: worker.SavedDataset | None = None
        self._lock = threading.RLock()

    def count_slots(self) -> int:
        return self._count

    def run(
        self, task: Callable[..., Answer], dataset: Dataset, train: Train, *args: Any
    ) -> Answer:
        pool = self._pool_for(train)
        with pool.deaths_explained("Lower train.batch_size or free some memory"):
            running = pool.submit(task, self._share(dataset), *args)
            while not wait([running], SECONDS_BETWEEN_POLLS).done:
                if self._cancelled.is_set() and not wait([running], SECONDS_TO_FINISH).done:
                    pool.kill()
                    raise CancelledError
            return running.result()

    def train_seeds(self, dataset: Dataset, job: Job, seeds: list[int]) -> Iterator[TrainOutput]:
        train, network = job.recipe.train, job.network
        for group in resources.plan_rounds(seeds, train, network.size, network.is_on_gpu):
            yield from self.run(worker.train_seeds, dataset, train, job, group)

    def close(self) -> None:
        self._cancelled.set()
        with self._lock:
            for pool in self._pools.values():
                pool.kill()
            self._scratch.cleanup()

    def _pool_for(self, train: Train) -> ProcessPool:
        key = train.threads, train.device
        with self._lock:
            if self._cancelled.is_set():
                raise CancelledError
            if key not in self._pools or self._pools[key].has_ended:
                self._pools[key] = ProcessPool(self._count)
            return self._pools[key]

    def _share(self, dataset: Dataset) -> worker.SavedDataset:
        if dataset.folder:
            return worker.SavedDataset(dataset.folder, dataset.info)
        with self._lock:
            if self._saved is None or self._saved.info != dataset.info:
                # The files get a new folder, because a worker may still have the old ones mapped.
                self._scratch.cleanup()
                self._scratch = tempfile.TemporaryDirectory()
                dataset.save(Path(self._scratch.name))
                self._saved = worker.SavedDataset(Path(self._scratch.name), dataset.info)
            return self._saved
