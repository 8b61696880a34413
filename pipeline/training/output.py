"""What training one seed produces. Reading it needs no TensorFlow."""

import io
import json
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pipeline.data.dataset import SCORED
from pipeline.files import Array

CURVE_EXAMPLES = 1000  # the first of the validation split, unless `train.patience` needs them all
CURVE_SCORES = ("train_loss", "validation_loss", "validation_accuracy")
CURVE_FIELDS = ("step", *CURVE_SCORES)
CURVE_POINT = np.dtype([("step", np.int64), *((name, np.float64) for name in CURVE_SCORES)])


@dataclass(frozen=True)
class TrainOutput:
    """One seed's predictions, losses, learning curve and weights."""

    seed: int
    environment: dict[str, str]  # of the machine that trained it
    weights_sha256: str
    curve: Array  # CURVE_POINT (points,)
    first_losses: list[float]  # of the first steps
    losses: dict[str, float]  # by split
    predicted: dict[str, Array]  # by split: class numbers, (examples,)
    test_confidence: Array  # the probability of each predicted class
    variables: Array  # uint8: see `network.read_variables`
    first_kernel: Array = field(default_factory=lambda: np.empty(0))  # set when the model is saved
    seconds: float = 0  # its share of the time, where seeds trained side by side
    is_from_cache: bool = False

    def without_model(self) -> Self:
        """Drop what only the first seed needs, so that a thousand seeds fit in memory."""
        return replace(self, test_confidence=np.empty(0), variables=np.empty(0))

    def to_bytes(self) -> bytes:
        fields = dict(vars(self))
        predicted = fields.pop("predicted")
        fields |= {split: predicted[split] for split in SCORED}
        arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
        others = {name: value for name, value in fields.items() if name not in arrays}
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, others=json.dumps(others), **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = dict(np.load(io.BytesIO(content)))
        others = json.loads(arrays.pop("others").item())
        predicted = {split: arrays.pop(split) for split in SCORED}
        return cls(predicted=predicted, **others, **arrays)


def split_curves(points: Array) -> list[Array]:
    """Split the joined curves of all seeds. With `train.patience`, their lengths differ."""
    return np.split(points, 1 + np.flatnonzero(np.diff(points["step"]) <= 0))


def mean_curve(curves: list[Array]) -> Array:
    """Average each step over the seeds that were still training then."""
    mean = max(curves, key=len).copy()
    for name in CURVE_SCORES:
        for point in range(len(mean)):
            mean[name][point] = np.mean(
                [curve[name][point] for curve in curves if len(curve) > point]
            )
    return mean
