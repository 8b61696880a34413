"""A Trainer in another process, which keeps TensorFlow and its traces from recipe to recipe."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import psutil

from pipeline.data.dataset import Dataset
from pipeline.errors import Problem
from pipeline.files import Files
from pipeline.params import Recipe
from pipeline.training import model_code, startup
from pipeline.training.output import TrainOutput

if TYPE_CHECKING:
    from pipeline.training.trainer import Trainer

_trainer: "Trainer | None" = None  # in a worker process


class Worker:
    """The parent's handle on a local worker process."""

    def __init__(self, dataset: Dataset, models: Files, threads: int = 1) -> None:
        self._models = models
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, context, initializer=_enter_process)
        others = set(multiprocessing.active_children())
        self._started = self._pool.submit(start, dataset, models, threads)
        (self._process,) = set(multiprocessing.active_children()) - others

    def check(self, recipes: list[Recipe]) -> None:
        with death_explained():
            self._started.result()
            self._pool.submit(check, recipes, self._models).result()

    def submit(self, recipe: Recipe) -> Future[list[TrainOutput] | Problem]:
        return self._pool.submit(try_train, recipe)

    def train(self, recipe: Recipe) -> list[TrainOutput]:
        with death_explained():
            self._started.result()
            outcome = self.submit(recipe).result()
        if isinstance(outcome, Problem):
            raise outcome
        return outcome

    def close(self) -> None:
        """End the worker at once, with any worker of its own."""
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self._process.pid).children(recursive=True):
                child.kill()
        self._process.kill()
        self._pool.shutdown(cancel_futures=True)


@contextmanager
def death_explained() -> Iterator[None]:
    try:
        yield
    except BrokenProcessPool as error:
        raise Problem(
            "The training process died, most likely for lack of memory. Lower train.batch_size "
            "or free some memory, and run the command again. A sweep keeps its finished trials."
        ) from error


# What follows runs in the worker: a local one, or one of Ray's.


def start(dataset: Dataset, models: Files, threads: int = 1) -> None:
    """Make this process's Trainer, unless it has one."""
    global _trainer
    if _trainer is None:
        startup.load_tensorflow(threads)
        from pipeline.training.trainer import Trainer

        _trainer = Trainer(dataset, models)


def check(recipes: list[Recipe], models: Files) -> None:
    """Refuse a wrong argument name before any of these recipes is trained."""
    startup.load_tensorflow(1)
    distinct = {(recipe.model.name, *recipe.model.arguments): recipe.model for recipe in recipes}
    with model_code.importable(models) as code:
        for settings in distinct.values():
            with code.errors_explained(settings):
                code.import_build(settings)


def try_train(recipe: Recipe) -> list[TrainOutput] | Problem:
    """A Problem is returned and not raised, so that it arrives as it is from Ray too."""
    assert _trainer
    try:
        return _trainer.train(recipe)
    except Problem as problem:
        return problem


def _enter_process() -> None:
    """The parent alone answers Ctrl-C, and the worker ends with the parent however that ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    log = logging.getLogger("pipeline")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    log.propagate = False


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
