"""What each step is given: its examples, their weights and its learning rate."""

import math

import numpy as np

from pipeline.files import Array
from pipeline.params import Train

WARM_UP_SHARE = 0.1


class Batches:
    """One endless stream of reshuffled epochs. A batch may span two, so no example is dropped."""

    def __init__(self, examples: int, size: int, seed: int) -> None:
        self._examples = examples
        self._size = size
        self._random = np.random.default_rng(seed)
        self._waiting = np.empty(0, np.int32)

    def take(self, steps: int) -> Array:
        """int32 (steps, size) example numbers."""
        count = steps * self._size
        new_epochs = math.ceil((count - len(self._waiting)) / self._examples)
        epochs = [self._random.permutation(self._examples) for _ in range(new_epochs)]
        stream = np.concatenate([self._waiting, *epochs], dtype=np.int32)
        self._waiting = stream[count:]
        return stream[:count].reshape(steps, self._size)


def learning_rates(train: Train) -> Array:
    """float32 (steps,)"""
    factors = np.ones(train.steps)
    if train.schedule == "cosine":
        warm_up_steps = round(WARM_UP_SHARE * train.steps)
        warm_up = np.linspace(0, 1, warm_up_steps + 1)[1:]
        angles = np.linspace(0, np.pi, train.steps - warm_up_steps, endpoint=False)
        factors = np.concatenate([warm_up, (1 + np.cos(angles)) / 2])
    with np.errstate(over="ignore"):  # an infinite rate is reported as divergence
        return (train.learning_rate * factors).astype(np.float32)


def class_weights(train: Train, labels: Array, classes: int) -> Array:
    """float32 (classes,). Balanced weights give each class an equal share, and average 1."""
    if train.class_weight == "none":
        return np.ones(classes, np.float32)
    sizes = np.bincount(labels, minlength=classes)
    return np.asarray(len(labels) / (classes * np.maximum(1, sizes)), np.float32)
