"""Where seeds are trained on this machine: in this process, or in worker processes."""

import multiprocessing
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from pathlib import Path
from typing import Any, TypeVar

from pipeline.data.dataset import Dataset
from pipeline.parallel import ProcessPool
from pipeline.params import Train
from pipeline.training import resources, startup, worker
from pipeline.training.job import Job
from pipeline.training.output import TrainOutput

SECONDS_BETWEEN_POLLS = 0.02
SECONDS_TO_STOP = 1  # a cancelled worker that takes longer is killed

Answer = TypeVar("Answer")


class Pool:
    """Runs the tasks of worker.py. This base class runs them in the calling process."""

    is_remote = False

    def count_slots(self) -> int:
        """Return how many recipes should be in training at once."""
        return 1

    def preload(self, train: Train) -> None:
        """Let a worker import TensorFlow while the caller does something else."""

    def run(
        self, task: Callable[..., Answer], dataset: Dataset, train: Train, *args: Any
    ) -> Answer:
        """Return `task(dataset, *args)`, from a process that has these threads and this device."""
        return task(dataset, *args)

    def train_seeds(self, dataset: Dataset, job: Job, seeds: list[int]) -> Iterator[TrainOutput]:
        """Yield each seed's output, in order."""
        return worker.trainer_for(dataset, job.recipe).train_seeds(job, seeds)

    def close(self) -> None:
        worker.start()  # this frees the Trainer


class LocalProcesses(Pool):
    """Worker processes, which leave the caller free to log, and can be stopped at any moment.

    While `cancelled` is set, waiting for a task stops the workers and raises CancelledError.
    """

    def __init__(self, count: int = 1, cancelled: threading.Event | None = None) -> None:
        self._count = count
        self._cancelled = cancelled or threading.Event()
        self._cancel_flag = multiprocessing.RawValue("b", 0)
        # A process cannot change its threads or its device, so each pair of them gets a pool.
        self._pools: dict[tuple[int, str], ProcessPool] = {}
        self._scratch = tempfile.TemporaryDirectory()
        self._saved: worker.SavedDataset | None = None
        self._lock = threading.RLock()

    def count_slots(self) -> int:
        return self._count

    def preload(self, train: Train) -> None:
        self._pool_for(train).submit(startup.import_tensorflow)

    def run(
        self, task: Callable[..., Answer], dataset: Dataset, train: Train, *args: Any
    ) -> Answer:
        pool = self._pool_for(train)
        with pool.deaths_explained("Lower train.batch_size or free some memory"):
            return self._await(pool, pool.submit(task, self._share(dataset), *args))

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
                self._pools[key] = ProcessPool(self._count, worker.start, self._cancel_flag)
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

    def _await(self, pool: ProcessPool, task: Future[Answer]) -> Answer:
        while not wait([task], SECONDS_BETWEEN_POLLS).done:
            if self._cancelled.is_set():
                self._cancel_flag.value = 1
                if not wait([task], SECONDS_TO_STOP).done:  # as in an endless loop of the model's
                    pool.kill()
                self._cancel_flag.value = 0
                raise CancelledError
        return task.result()
