"""The matrix of predictions from which every score and verdict is computed."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# Balanced accuracy is the mean of the classes' recalls, so a rare class counts as much as any.
Metric = Literal["accuracy", "balanced_accuracy"]
METRICS: tuple[Metric, ...] = ("accuracy", "balanced_accuracy")


@dataclass(frozen=True)
class Predictions:
    """Each seed's predicted class for each example. The first seed's model is the kept model."""

    seeds: list[int]
    predicted: NDArray[Any]  # class numbers, (seeds, examples)
    labels: NDArray[Any]  # the true class numbers, (examples,)

    @property
    def correct(self) -> NDArray[np.bool_]:
        """Return whether each prediction is right, in the shape (seeds, examples)."""
        return np.asarray(self.predicted == self.labels)

    def scores(self, metric: Metric = "accuracy") -> NDArray[np.float64]:
        if metric == "accuracy":
            return np.asarray(self.correct.mean(axis=1))
        return np.asarray(self.class_parts(metric).sum(axis=1))

    def class_parts(self, metric: Metric) -> NDArray[np.float64]:
        """Return each non-empty class's contribution to each seed's score, as (seeds, classes)."""
        sizes = np.bincount(self.labels)
        hits = self.hits()[:, sizes > 0]
        if metric == "accuracy":
            return hits / len(self.labels)
        return np.asarray(hits / sizes[sizes > 0] / hits.shape[1])

    def std(self, metric: Metric = "accuracy") -> float | None:
        """Return the sample standard deviation over seeds, or None for one seed."""
        if len(self.seeds) == 1:
            return None
        return float(self.scores(metric).std(ddof=1))

    def guessing_score(self, metric: Metric) -> float:
        """Return the score of always predicting the most common class."""
        sizes = np.bincount(self.labels)
        if metric == "accuracy":
            return float(sizes.max() / sizes.sum())
        return 1 / int(np.count_nonzero(sizes))

    def hits(self) -> NDArray[np.float64]:
        """Count the examples of each class that each seed got right, as (seeds, classes)."""
        return np.array([np.bincount(self.labels, weights=right) for right in self.correct])

    def of_seeds(self, seeds: list[int]) -> "Predictions":
        rows = [self.seeds.index(seed) for seed in seeds]
        return Predictions(seeds, self.predicted[rows], self.labels)

    def of_class(self, label: int) -> "Predictions":
        examples = self.labels == label
        return Predictions(self.seeds, self.predicted[:, examples], self.labels[examples])

    def confusion(self, classes: int) -> NDArray[np.int64]:
        """Return the confusion matrix summed over seeds, indexed by (true, predicted) class."""
        cells = self.labels.astype(np.int64) * classes + self.predicted
        return np.bincount(cells.ravel(), minlength=classes**2).reshape(classes, classes)
