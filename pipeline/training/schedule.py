"""What each step is given: its examples, their weights and its learning rate."""

import math

import numpy as np

from pipeline.errors import Problem
from pipeline.files import Array
from pipeline.params import MAX_STEPS, Train

WARM_UP_SHARE = 0.1
MIN_CHECKS = 10
MAX_CHECKS = 1000


class Batches:
    """One endless stream of reshuffled epochs. A batch may span two, so no example is dropped."""

    def __init__(self, examples: int, size: int, seed: int) -> None:
        self._examples = examples
        self._size = size
        self._random = np.random.default_rng(seed)
        self._waiting = np.empty(0, np.int32)

    def take(self, steps: int) -> Array:
        """Return the next batches, as int32 (steps, size) example numbers."""
        count = steps * self._size
        new_epochs = math.ceil((count - len(self._waiting)) / self._examples)
        epochs = [self._random.permutation(self._examples) for _ in range(new_epochs)]
        stream = np.concatenate([self._waiting, *epochs], dtype=np.int32)
        self._waiting = stream[count:]
        return stream[:count].reshape(steps, self._size)


def in_steps(train: Train, examples: int) -> Train:
    """Return the same settings, with `steps` in place of any `epochs`."""
    if train.epochs is None:
        return train
    steps = math.ceil(train.epochs * examples / train.batch_size)
    if steps > MAX_STEPS:
        raise Problem(
            f"train.epochs is {train.epochs:g}, which makes {steps:,} steps. The limit is "
            f"{MAX_STEPS:,}. Lower it, or raise train.batch_size."
        )
    return train.model_copy(update={"steps": steps, "epochs": None})


def checks(train: Train, examples: int) -> list[int]:
    """Return the steps after which to validate: ten in all or, with patience, one per epoch."""
    count = MIN_CHECKS
    if train.patience:
        count = min(max(count, train.steps * train.batch_size // examples), MAX_CHECKS)
    marks = np.unique(np.linspace(0, train.steps, count + 1).round().astype(int))
    return [int(mark) for mark in marks[1:]]


def learning_rates(train: Train) -> Array:
    factors = np.ones(train.steps)
    if train.schedule == "cosine":
        warm_up_steps = round(WARM_UP_SHARE * train.steps)
        warm_up = np.linspace(0, 1, warm_up_steps + 1)[1:]
        angles = np.linspace(0, np.pi, train.steps - warm_up_steps, endpoint=False)
        factors = np.concatenate([warm_up, (1 + np.cos(angles)) / 2])
    with np.errstate(over="ignore"):  # an infinite rate is reported as divergence
        return (train.learning_rate * factors).astype(np.float32)


def class_weights(train: Train, labels: Array, classes: int) -> Array:
    """Return each class's weight. Balanced weights give each an equal share, and average 1."""
    if train.class_weight == "none":
        return np.ones(classes, np.float32)
    sizes = np.bincount(labels, minlength=classes)
    return np.asarray(len(labels) / (classes * np.maximum(1, sizes)), np.float32)
