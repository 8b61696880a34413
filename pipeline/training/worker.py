"""A Trainer in another process, which keeps TensorFlow and its traces from recipe to recipe."""

import logging
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from pipeline import parallel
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
    """The parent's handle on a local worker process. Its calls run in the order they are made."""

    def __init__(self, dataset: Dataset, models: Files, threads: int = 1) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(other_end,))
        self._process.start()
        other_end.close()
        self._models = models
        self._queue = ThreadPoolExecutor(1)
        self._queue.submit(self._call, start, dataset, models, threads)

    def check(self, recipes: list[Recipe]) -> None:
        self._queue.submit(self._call, check, recipes, self._models).result()

    def environment(self, wanted_device: str) -> dict[str, str]:
        answer: dict[str, str] = self._queue.submit(self._call, environment, wanted_device).result()
        return answer

    def submit(self, recipe: Recipe) -> Future[list[TrainOutput]]:
        return self._queue.submit(self._call, train, recipe)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._queue.shutdown(wait=False, cancel_futures=True)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            self._connection.send((function, arguments))
            while isinstance(answer := self._connection.recv(), logging.LogRecord):
                logging.getLogger(answer.name).handle(answer)
        except (EOFError, OSError) as error:
            raise Problem(
                "The training process died, most likely for lack of memory. Lower "
                "train.batch_size or free some memory, and run the command again."
            ) from error
        if isinstance(answer, Exception):
            raise answer
        return answer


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
                code.import_functions(settings)


def environment(wanted_device: str) -> dict[str, str]:
    """What a result with this `train.device` would record of this machine."""
    startup.load_tensorflow(1)
    from pipeline.training import device

    return device.environment(device.choose(wanted_device))


def train(recipe: Recipe) -> list[TrainOutput]:
    assert _trainer
    return _trainer.train(recipe)


def _serve(connection: Connection) -> None:
    parallel.follow_parent()
    log = logging.getLogger("pipeline")
    log.setLevel(logging.INFO)
    log.addHandler(_ToParent(connection))
    log.propagate = False
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:  # the parent has gone
            os._exit(0)
        try:
            answer = function(*arguments)
        except (Problem, OSError) as error:
            answer = error
        connection.send(answer)


class _ToParent(logging.Handler):
    """The parent shows a worker's notes as it does its own."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        self._connection.send(record)
