"""Where a sweep's trials are trained, while the driver scores and logs the finished ones."""

import itertools
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from pipeline import parallel
from pipeline.data.dataset import Dataset
from pipeline.errors import Diverged
from pipeline.files import Files
from pipeline.params import Recipe
from pipeline.training import resources
from pipeline.training.output import TrainOutput
from pipeline.training.worker import Worker

MAX_PROCESSES = 4  # as many as a search has trials at once
BYTES_A_PROCESS = 6 * 10**9  # for TensorFlow, and the largest data set

Outcome = list[TrainOutput] | Diverged


@dataclass(frozen=True)
class Pool:
    check: Callable[[list[Recipe]], None]
    # For a `train.device`, the environment of each machine that could train with it.
    environments: Callable[[str], list[dict[str, str]]]
    submit: Callable[[Recipe], Future[list[TrainOutput]]]
    count_slots: Callable[[], int]  # trials that can run at once

    def train(self, recipes: list[Recipe]) -> Iterator[tuple[int, Outcome]]:
        """Each recipe's position and outcome, as it ends. One more than can run is kept ready."""
        running: dict[Future[list[TrainOutput]], int] = {}
        submitted = 0
        while running or submitted < len(recipes):
            while submitted < len(recipes) and len(running) <= self.count_slots():
                running[self.submit(recipes[submitted])] = submitted
                submitted += 1
            finished = wait(running, return_when=FIRST_COMPLETED).done
            future = min(finished, key=running.__getitem__)
            try:
                outcome: Outcome = future.result()
            except Diverged as divergence:
                outcome = divergence
            yield running.pop(future), outcome


def count_processes(settings: Recipe, budget: int | None) -> int:
    """A grid's seeds fill the cores from one process. A search trains one seed a trial."""
    if budget is None or (settings.train.device != "cpu" and shutil.which("nvidia-smi")):
        return 1
    by_memory = resources.free_memory() // BYTES_A_PROCESS
    return max(1, min(parallel.cores() // 2, by_memory, MAX_PROCESSES))


@contextmanager
def local(dataset: Dataset, models: Files, processes: int = 1) -> Iterator[Pool]:
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(Worker(dataset, models))) for _ in range(processes)]
        in_turn = itertools.cycle(workers)
        yield Pool(
            check=workers[0].check,
            environments=lambda device: [workers[0].environment(device)],
            submit=lambda recipe: next(in_turn).submit(recipe),
            count_slots=lambda: processes,
        )
