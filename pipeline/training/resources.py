"""Decide how many seeds train at once. That changes the speed of a training, but never its bits."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil

from pipeline.errors import Problem
from pipeline.parallel import cores
from pipeline.params import Train

LARGE_STEP = 500_000_000  # multiply-adds in a forward pass. `cnn` has a third of this
MAX_REPEATING_BATCH = 4096  # a batch up to this size may be larger than the training split
MAX_SEEDS_AT_ONCE = 32  # each one needs its own trace

WEIGHTED_OPS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "MatMul", "BatchMatMulV2", "Einsum")
CGROUP_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class ModelSize:
    """An estimate from the graph of a forward pass."""

    multiply_adds: int  # per example
    activations: int  # per example
    weights: int

    @classmethod
    def of(cls, graph: Any) -> Self:
        multiply_adds = activations = 0
        for op in graph.get_operations():
            if not op.outputs or not op.outputs[0].shape.rank:
                continue
            output = op.outputs[0]
            if output.shape[0] is None:  # it has one row per example
                activations += _known_size(output)
            if op.type in WEIGHTED_OPS:
                weights_per_output = _known_size(op.inputs[-1]) // (output.shape[-1] or 1)
                multiply_adds += _known_size(output) * weights_per_output
        return cls(multiply_adds, activations, sum(map(_known_size, graph.variables)))

    def bytes_per_step(self, batch_size: int) -> int:
        """A value takes four bytes. A weight also has a gradient, and two optimizer values."""
        return 4 * (batch_size * self.activations + 4 * self.weights)


def _known_size(tensor: Any) -> int:
    if tensor.shape.rank is None:
        return 1
    return math.prod(side for side in tensor.shape if side is not None)


def check_batch_size(batch_size: int, examples: int) -> None:
    limit = max(examples, MAX_REPEATING_BATCH)
    if batch_size > limit:
        raise Problem(
            f"train.batch_size is {batch_size:,}, but there are only {examples:,} training "
            f"examples. Lower it to {limit:,} or less."
        )


def plan_rounds(seeds: list[int], train: Train, size: ModelSize, on_gpu: bool) -> list[list[int]]:
    """Split the seeds into groups that train at once on this machine."""
    if on_gpu:
        return [[seed] for seed in seeds]
    needed, free = size.bytes_per_step(train.batch_size), free_memory()
    if needed > free:
        raise Problem(
            f"One training step needs about {needed / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:,.1f} GB is free. Lower train.batch_size, or use a smaller model."
        )
    # Round down: five seeds on two cores end sooner as 3 + 2 than as 2 + 2 + 1.
    rounds_for_cores = max(1, len(seeds) // seeds_at_once(train.threads))
    # Gradients and scratch space can double the estimate.
    seeds_in_memory = max(1, free // (2 * needed))
    rounds_for_memory = math.ceil(len(seeds) / seeds_in_memory)
    rounds = np.array_split(seeds, max(rounds_for_cores, rounds_for_memory))
    return [group.tolist() for group in rounds]


def seeds_at_once(threads: int) -> int:
    """Return how many seeds keep the cores busy. One is added, since threads wait between ops."""
    return min(math.ceil(cores() / threads) + 1, cores(), MAX_SEEDS_AT_ONCE)


def advise_on_threads(train: Train, size: ModelSize) -> str | None:
    """Return advice if a large model leaves half of the cores or more idle."""
    busy = train.seeds * train.threads
    if train.batch_size * size.multiply_adds < LARGE_STEP or 2 * busy > cores():
        return None
    return (
        f"This model is large, and keeps only {busy} of {cores()} cores busy. To train it faster, "
        f"run `digitlab set train.threads={cores() // train.seeds}`. That changes the last bits."
    )


def free_memory() -> int:
    """Return the free bytes, within a container's limit if there is one."""
    free: int = psutil.virtual_memory().available
    if CGROUP_MEMORY_LIMIT.exists():
        limit = CGROUP_MEMORY_LIMIT.read_text().strip()
        if limit.isdecimal():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free
