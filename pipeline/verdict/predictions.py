"""The one matrix that every score and verdict starts from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Predictions:
    """What each seed's model predicted for each example. The first seed's is the kept model."""

    seeds: list[int]
    predicted: NDArray[Any]  # class numbers, (seeds, examples)
    labels: NDArray[Any]  # the true class numbers, (examples,)

    @property
    def correct(self) -> NDArray[np.bool_]:
        """(seeds, examples)"""
        return np.asarray(self.predicted == self.labels)

    @property
    def accuracies(self) -> NDArray[np.float64]:
        """(seeds,)"""
        return np.asarray(self.correct.mean(axis=1))

    @property
    def accuracy_std(self) -> float | None:
        """The sample standard deviation over seeds, which one seed does not have."""
        if len(self.seeds) == 1:
            return None
        return float(self.accuracies.std(ddof=1))

    def of_kept_model(self) -> "Predictions":
        return Predictions(self.seeds[:1], self.predicted[:1], self.labels)

    def of_class(self, label: int) -> "Predictions":
        examples = self.labels == label
        return Predictions(self.seeds, self.predicted[:, examples], self.labels[examples])

    def confusion(self, classes: int) -> NDArray[np.int64]:
        """Counts over all seeds, by (true, predicted) class."""
        cells = self.labels.astype(np.int64) * classes + self.predicted
        return np.bincount(cells.ravel(), minlength=classes**2).reshape(classes, classes)
