"""Convert arrays of classes from any framework, as numbers or text, to Predictions."""

from typing import Any

import numpy as np

from pipeline.errors import BadArrays
from pipeline.verdict.interval import Array
from pipeline.verdict.predictions import Predictions


def to_predictions(
    base: Any, candidate: Any, labels: Any
) -> tuple[Predictions, Predictions, list[str]]:
    """Return both sides, with seeds numbered from 0, and the name of each class number."""
    truth = _as_classes("labels", labels)
    if truth.ndim != 1 or len(truth) < 2:
        raise BadArrays(
            f"labels has the shape {truth.shape}. Give one true class for each of two or more "
            "examples. For one-hot rows, that is labels.argmax(axis=1)."
        )
    old, new = _as_side("base", base, truth), _as_side("candidate", candidate, truth)

    classes = np.unique(np.concatenate([np.unique(values) for values in (truth, old, new)]))
    label_numbers = np.searchsorted(classes, truth)
    return (
        Predictions(list(range(len(old))), np.searchsorted(classes, old), label_numbers),
        Predictions(list(range(len(new))), np.searchsorted(classes, new), label_numbers),
        [str(name) for name in classes],
    )


def _as_side(name: str, values: Any, truth: Array) -> Array:
    side = _as_classes(name, values)
    examples = len(truth)
    if side.ndim != 2 or side.shape[1] != examples or not len(side):
        remedy = "Give one row of predicted classes for each seed."
        if side.shape == (examples,):
            remedy = f"For one seed, pass [{name}]."
        elif side.ndim == 2 and len(side) == examples:
            remedy = "If its columns are seeds, transpose it."
        raise BadArrays(f"{name} has the shape {side.shape}, not (seeds, {examples}). {remedy}")
    if not np.isin(side, truth).any() or (side.dtype.kind == "U") != (truth.dtype.kind == "U"):
        raise BadArrays(
            f"{name} has classes such as {side.flat[0].item()!r}, and labels such as "
            f"{truth[0].item()!r}. Write the classes in the same way in both."
        )
    return side


def _as_classes(name: str, values: Any) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise BadArrays(f"The rows of {name} differ in length. Give each every example.") from error
    if array.dtype.kind == "O" and all(isinstance(value, str) for value in array.flat):
        return array.astype(str)
    if array.dtype.kind in "SUT":
        return np.array(array.tolist(), dtype=str)
    if array.dtype.kind in "biu":
        return array.astype(np.int64)
    try:
        numbers = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise BadArrays(f"{name} mixes classes with other values. Fill in any gaps.") from error
    if not np.isfinite(numbers).all():
        raise BadArrays(f"{name} has missing values. Give every example a class.")
    if (numbers % 1).any():
        raise BadArrays(
            f"{name} holds fractions, not classes. From probabilities, take argmax(axis=-1)."
        )
    return numbers.astype(np.int64)
