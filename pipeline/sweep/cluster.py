"""Trials as Ray tasks. The code and the data travel once, so no disk needs to be shared."""

import logging
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pipeline import project, provenance
from pipeline.console import Problem
from pipeline.data.dataset import Dataset
from pipeline.params import Recipe
from pipeline.sweep import workers
from pipeline.sweep.workers import Outcome, Workers

RETRIES = 5  # for a trial whose worker or node dies


def _task(recipe: Recipe, dataset: Dataset, code: dict[str, str]) -> Outcome:
    workers.hold(dataset, code)
    return workers.trial(recipe)


def demands(resources: dict[str, float], device: str) -> dict[str, int]:
    return {"num_cpus": 1, "num_gpus": int(device != "cpu" and resources.get("GPU", 0) >= 1)}


@contextmanager
def connect(address: str, dataset: Dataset) -> Iterator[Workers]:
    try:
        import ray
    except ImportError as error:
        raise Problem(
            '--ray needs Ray. Install it with: pip install ".[ray]" (digitlab[ray])'
        ) from error
    try:
        if named := re.fullmatch(r"(?:ray://)?([\w.-]+):(\d+)", address):
            socket.create_connection(
                (named[1], int(named[2])), 5
            ).close()  # Ray would try for minutes
        ray.init(
            address,
            runtime_env={"py_modules": [str(project.PACKAGE)]},
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise Problem(
            f"No Ray cluster took the connection at {address}: {str(error).strip()[:200]}\n"
            "Start one as docs/sweeps.md shows, and run the sweep on one of its nodes."
        ) from error
    try:
        data, code = ray.put(dataset.blind()), provenance.code("train")
        # max_calls=0 keeps a GPU task's process, and with it TensorFlow and the traces.
        task: Any = ray.remote(max_retries=RETRIES, max_calls=0)(_task)

        def submit(recipe: Recipe) -> Any:
            wanted = demands(ray.cluster_resources(), recipe.train.device)
            return task.options(**wanted).remote(recipe, data, code).future()

        yield Workers(submit, lambda: max(1, int(ray.cluster_resources().get("CPU", 1))))
    except ray.exceptions.RayError as error:
        raise Problem(
            f"The cluster could not run a trial: {str(error).strip().splitlines()[-1]}\n"
            "Check that each node has digitlab's requirements, then run the sweep again to go on."
        ) from error
    finally:
        ray.shutdown()
