"""Trials as Ray tasks. The code, models/ and the data travel once, so no disk need be shared."""

import logging
import re
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from pipeline import project
from pipeline.commands.sweep.pools import Pool
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem
from pipeline.files import Files
from pipeline.params import Recipe
from pipeline.training import worker
from pipeline.training.output import TrainOutput

RETRIES = 5  # for a trial whose worker or node dies
CONNECT_SECONDS = 5


@contextmanager
def connect(address: str, dataset: Dataset, models: Files) -> Iterator[Pool]:
    try:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
    except ImportError as error:
        raise Problem(
            '--ray needs Ray. Install it with: pip install ".[ray]" (digitlab[ray])'
        ) from error
    _join(ray, address)
    try:
        dataset_ref, models_ref = ray.put(dataset), ray.put(models)

        def check(recipes: list[Recipe]) -> None:
            _as_future(_task(ray, worker.check, "cpu").remote(recipes, models_ref)).result()

        def environments(device: str) -> list[dict[str, str]]:
            answers = []
            for node in ray.nodes():
                if node["Alive"] and node["Resources"].get("CPU", 0) >= 1:
                    on_node = NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
                    task = _task(ray, worker.environment, device, node["Resources"])
                    answers.append(task.options(scheduling_strategy=on_node).remote(device))
            if not answers:  # the cluster has yet to scale up
                answers.append(_task(ray, worker.environment, device).remote(device))
            return [_as_future(answer).result() for answer in answers]

        def submit(recipe: Recipe) -> Future[list[TrainOutput]]:
            task = _task(ray, _train_task, recipe.train.device)
            return _as_future(task.remote(recipe, dataset_ref, models_ref))

        yield Pool(
            check, environments, submit, lambda: max(1, int(ray.cluster_resources().get("CPU", 1)))
        )
    except ray.exceptions.RayError as error:
        raise Problem(
            f"The cluster could not run a trial: {str(error).strip().splitlines()[-1]}\n"
            "Check that each node has digitlab's requirements, then run the sweep again to go on."
        ) from error
    finally:
        ray.shutdown()


def _task(
    ray: Any, function: Callable[..., Any], device: str, resources: dict[str, float] | None = None
) -> Any:
    """`resources` are those of the node that it must run on. By default, the cluster's."""
    options = demands(resources or ray.cluster_resources(), device)
    return ray.remote(max_retries=RETRIES, **options)(function)


def demands(resources: dict[str, float], device: str) -> dict[str, int]:
    if device == "cpu" or resources.get("GPU", 0) < 1:
        return {"num_cpus": 1, "num_gpus": 0}
    # TensorFlow stays on the GPU that it first saw, and the next task may be given another.
    # So each such task gets a new process.
    return {"num_cpus": 1, "num_gpus": 1, "max_calls": 1}


def _join(ray: Any, address: str) -> None:
    try:
        if match := re.fullmatch(r"(?:ray://)?([\w.-]+):(\d+)", address):
            # Ray itself would keep trying a closed port for minutes.
            socket.create_connection((match[1], int(match[2])), CONNECT_SECONDS).close()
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


def _as_future(task: Any) -> Future[Any]:
    """Ray wraps what a task raises in a traceback. A Problem should arrive as it was raised."""
    future: Future[Any] = Future()

    def finish(done: Future[Any]) -> None:
        error = done.exception()
        cause = getattr(error, "cause", None)
        if error is None:
            future.set_result(done.result())
        else:
            future.set_exception(cause if isinstance(cause, Problem) else error)

    task.future().add_done_callback(finish)
    return future


def _train_task(recipe: Recipe, dataset: Dataset, models: Files) -> list[TrainOutput]:
    worker.start(dataset, models)
    return worker.train(recipe)
