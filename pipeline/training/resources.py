"""How many threads a seed gets, and how many seeds train at once.

The threads decide the last bits of a result, so they follow the model and the batch size alone.
The seeds in flight decide only the speed, so they follow the machine.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil

from pipeline.errors import Problem
from pipeline.parallel import cores

LARGE_MODEL_THREADS = 4
LARGE_STEP = 500_000_000  # multiply-adds in a forward pass. `cnn` has a third of this
MAX_REPEATING_BATCH = 4096  # a batch up to this size may be larger than the training split
MAX_SEEDS_AT_ONCE = 32  # each one needs a trace of its own

WEIGHTED_OPS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "MatMul", "BatchMatMulV2", "Einsum")
CGROUP_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class StepCost:
    """An estimate of what one training step takes."""

    multiply_adds: int
    memory: int  # bytes

    @classmethod
    def of(cls, forward_graph: Any, batch_size: int) -> Self:
        multiply_adds = activations = 0
        for op in forward_graph.get_operations():
            if not op.outputs or not op.outputs[0].shape.rank:
                continue
            output = op.outputs[0]
            if output.shape[0] is None:  # one row for each example
                activations += _known_size(output)
            if op.type in WEIGHTED_OPS:
                weights_for_each_output = _known_size(op.inputs[-1]) // (output.shape[-1] or 1)
                multiply_adds += _known_size(output) * weights_for_each_output
        weights = sum(_known_size(variable) for variable in forward_graph.variables)
        # Four bytes a value. A weight also has a gradient, and up to two values in the optimizer.
        return cls(batch_size * multiply_adds, 4 * (batch_size * activations + 4 * weights))

    @property
    def threads(self) -> int:
        """Splitting a small step among threads costs more than it gains."""
        return LARGE_MODEL_THREADS if self.multiply_adds >= LARGE_STEP else 1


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


def plan_rounds(seeds: list[int], cost: StepCost) -> list[list[int]]:
    """Split the seeds into groups that train on the CPU at once."""
    memory = free_memory()
    if cost.memory > memory:
        raise Problem(
            f"One training step needs about {cost.memory / 1e9:,.1f} GB of memory, and "
            f"{memory / 1e9:,.1f} GB is free. Lower train.batch_size, or use a smaller model."
        )
    # Round down: five seeds on two cores end sooner as 3 + 2 than as 2 + 2 + 1.
    rounds_for_cores = max(1, len(seeds) // seed_slots(cost.threads))
    # Gradients and scratch space can double the estimate.
    seeds_in_memory = max(1, memory // (2 * cost.memory))
    rounds_for_memory = math.ceil(len(seeds) / seeds_in_memory)
    rounds = np.array_split(seeds, max(rounds_for_cores, rounds_for_memory))
    return [group.tolist() for group in rounds]


def seed_slots(threads: int) -> int:
    """How many seeds it takes to keep the cores busy. A seed's threads wait between its ops."""
    return min(math.ceil(cores() / threads) + 1, cores(), MAX_SEEDS_AT_ONCE)


def free_memory() -> int:
    """Bytes, within a container's limit if there is one."""
    free: int = psutil.virtual_memory().available
    if CGROUP_MEMORY_LIMIT.exists():
        limit = CGROUP_MEMORY_LIMIT.read_text().strip()
        if limit.isdecimal():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free
