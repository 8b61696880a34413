"""Where a sweep's trials are trained, while the driver scores and logs the finished ones."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass

from pipeline.data.dataset import Dataset
from pipeline.errors import Diverged
from pipeline.files import Files
from pipeline.params import Recipe
from pipeline.training.output import TrainOutput
from pipeline.training.worker import Worker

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


@contextmanager
def local(dataset: Dataset, models: Files) -> Iterator[Pool]:
    """One process, whose seeds fill the cores."""
    with closing(Worker(dataset, models)) as worker:
        yield Pool(
            check=worker.check,
            environments=lambda device: [worker.environment(device)],
            submit=worker.submit,
            count_slots=lambda: 1,
        )
