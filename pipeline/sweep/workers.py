"""Where trials are trained: one process beside the driver, which meanwhile scores and logs."""

import importlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline import console, provenance
from pipeline.console import Problem
from pipeline.data.dataset import Dataset
from pipeline.files import Files
from pipeline.params import Recipe
from pipeline.trained import Trained

if TYPE_CHECKING:
    from pipeline.model.training import Trainer

Outcome = tuple[Trained, Files] | Problem

_trainer: "Trainer | None" = None  # a worker keeps its traced loops from trial to trial


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Recipe], Future[Outcome]]
    slots: Callable[[], int]  # trials that can run at once


def hold(dataset: Dataset, code: dict[str, str]) -> None:
    """Give this worker its data, once."""
    global _trainer
    from pipeline.model.training import Trainer

    _trainer = _trainer or Trainer(dataset, code)


def trial(recipe: Recipe) -> Outcome:
    """What a worker runs, here or on a cluster."""
    assert _trainer
    try:
        return _trainer.train(recipe)
    except Problem as problem:
        return problem


@contextmanager
def local(dataset: Dataset) -> Iterator[Workers]:
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start)
    try:
        pool.submit(hold, dataset.blind(), provenance.code("train"))
        yield Workers(lambda recipe: pool.submit(trial, recipe), lambda: 1)
    except BrokenProcessPool as error:
        raise Problem(
            "The training process died, most likely for lack of memory. Finished trials are "
            "kept: run the sweep again to go on."
        ) from error
    finally:
        for child in multiprocessing.active_children():
            child.kill()
        pool.shutdown(cancel_futures=True)


def _start() -> None:
    """The driver alone answers Ctrl-C, and the worker ends with it however it ends."""

    def outlive_nobody() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=outlive_nobody, daemon=True).start()
    console.skip_imports(*console.UNUSED_BY_KERAS)
    importlib.import_module("pipeline.model.training")
