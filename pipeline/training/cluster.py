"""Train each seed as a Ray task. The code and the data are sent along, so no disk is shared."""

import logging
import re
import socket
from collections.abc import Callable, Iterator
from typing import Any

from pipeline import progress, project
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem
from pipeline.params import Train
from pipeline.training import worker
from pipeline.training.job import Job
from pipeline.training.output import TrainOutput
from pipeline.training.pools import Answer, Pool

RETRIES = 5  # for a task whose worker or node dies
CONNECT_SECONDS = 5


class Cluster(Pool):
    is_remote = True

    def __init__(self, address: str, dataset: Dataset) -> None:
        """The cluster trains on this data set alone."""
        try:
            import ray
        except ImportError as error:
            raise Problem(
                'A cluster needs Ray. Install it with: pip install ".[ray]" (digitlab[ray])'
            ) from error
        self._ray = ray
        self._connect(address)
        self._dataset = ray.put(dataset)

    def count_slots(self) -> int:
        return 1 + int(self._ray.cluster_resources().get("CPU", 1))

    def run(
        self, task: Callable[..., Answer], dataset: Dataset, train: Train, *args: Any
    ) -> Answer:
        answer: Answer = self._await(self._submit(task, train, *args))
        return answer

    def train_seeds(self, dataset: Dataset, job: Job, seeds: list[int]) -> Iterator[TrainOutput]:
        tasks = [self._submit(worker.train_seeds, job.recipe.train, job, [seed]) for seed in seeds]
        try:
            with progress.track("cluster", len(seeds), " seeds") as advance:
                while tasks:
                    yield from self._await(tasks.pop(0))
                    advance(1)
        finally:
            for task in tasks:  # one seed failed, so the others are of no use
                self._ray.cancel(task)

    def close(self) -> None:
        self._ray.shutdown()

    def _connect(self, address: str) -> None:
        try:
            if match := re.fullmatch(r"(?:ray://)?([\w.-]+):(\d+)", address):
                # Ray itself would keep trying a closed port for minutes.
                socket.create_connection((match[1], int(match[2])), CONNECT_SECONDS).close()
            self._ray.init(
                address,
                runtime_env={"py_modules": [str(project.PACKAGE)]},
                log_to_driver=False,
                logging_level=logging.ERROR,
            )
        except (OSError, ValueError, RuntimeError, self._ray.exceptions.RayError) as error:
            raise Problem(
                f"No Ray cluster took the connection at {address}: {str(error).strip()[:200]}\n"
                "Start one as docs/cluster.md shows, and run the command on one of its nodes."
            ) from error

    def _submit(self, task: Callable[..., Any], train: Train, *args: Any) -> Any:
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        options = task_options(nodes, train)
        return self._ray.remote(max_retries=RETRIES, **options)(task).remote(self._dataset, *args)

    def _await(self, task: Any) -> Any:
        try:
            return self._ray.get(task)
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, Problem):  # Ray wraps it in a traceback
                raise cause from None
            raise Problem(
                f"The cluster could not train a seed: {str(error).strip().splitlines()[-1]}\n"
                "Check that each node has digitlab's requirements, then run the command again."
            ) from error


def task_options(nodes: list[dict[str, float]], train: Train) -> dict[str, Any]:
    """Return what a task asks Ray for, given the resources of each node."""
    gpu_nodes = [node for node in nodes if node.get("GPU", 0) >= 1 and train.device != "cpu"]
    most_cpus = max((node.get("CPU", 0) for node in gpu_nodes or nodes), default=1)
    options = {
        "num_cpus": max(1, min(train.threads, int(most_cpus))),
        # A process cannot change these. Ray reuses one only for tasks with the same variables.
        "runtime_env": {"env_vars": {"DIGITLAB_WORKER": f"{train.threads} {train.device}"}},
    }
    if gpu_nodes:
        # TensorFlow stays on the GPU that it first saw, but the next task may be given another.
        # So each such task gets a new process.
        options |= {"num_gpus": 1, "max_calls": 1}
    return options
