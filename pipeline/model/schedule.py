"""What each step is given: its examples and its learning rate."""

import numpy as np

from pipeline.files import Array
from pipeline.params import Train

WARM_UP = 0.1  # share of the steps


class Batches:
    """One endless stream of reshuffled epochs. A batch may span two, so none is dropped."""

    def __init__(self, examples: int, size: int, seed: int) -> None:
        self._examples, self._size = examples, size
        self._random = np.random.default_rng(seed)
        self._waiting = np.empty(0, np.int32)

    def take(self, steps: int) -> Array:
        """int32 (steps, size) example numbers."""
        count = steps * self._size
        epochs = -((len(self._waiting) - count) // self._examples)
        fresh = [self._random.permutation(self._examples) for _ in range(epochs)]
        stream = np.concatenate([self._waiting, *fresh], dtype=np.int32)
        self._waiting = stream[count:]
        return stream[:count].reshape(steps, self._size)


def rates(train: Train) -> Array:
    """float32 (steps,) learning rates."""
    shape = np.ones(train.steps)
    if train.schedule == "cosine":
        warm = round(WARM_UP * train.steps)
        decay = np.linspace(0, np.pi, train.steps - warm, endpoint=False)
        shape = np.concatenate([np.linspace(0, 1, warm + 1)[1:], (1 + np.cos(decay)) / 2])
    with np.errstate(over="ignore"):  # an infinite rate is reported as divergence
        return (train.learning_rate * shape).astype(np.float32)
