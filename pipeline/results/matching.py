"""Align two results on the examples that both scored, and describe how their data differs.

A result never trains on an example that it scores, or on a copy of one. So neither side has
trained on those that both scored.
"""

import math
from dataclasses import dataclass

import numpy as np

from pipeline.data.dataset import SCORED, SPLITS
from pipeline.errors import Problem
from pipeline.files import Array
from pipeline.results.result import Result, predictions_file
from pipeline.verdict.predictions import Predictions

ENOUGH_IN_COMMON = 100  # or half of the smaller split, if that is fewer
RENAMED_SHARE = 0.9  # A removed class was renamed if this share of it has one new label.


@dataclass(frozen=True)
class DataChange:
    """The changes between two data sets. The counts are of distinct pictures in all splits."""

    added: int
    removed: int
    relabelled: int
    added_classes: list[str]
    removed_classes: list[str]
    renamed_classes: dict[str, str]


@dataclass(frozen=True)
class Match:
    """Two sides' predictions on shared examples, with the candidate's labels and class numbers."""

    base: Predictions
    candidate: Predictions
    classes: list[str]  # the candidate's, then any that only the base has
    rows: Array  # of the candidate's split
    change: DataChange | None  # None if the data is the same, or a side does not list its examples


def match(names: tuple[str, str], base: Result, candidate: Result, split: str) -> Match:
    old_data, new_data = base.provenance.data, candidate.provenance.data
    old, new = base.predictions(split), candidate.predictions(split)
    is_same_split = old_data.splits[split] == new_data.splits[split]
    if old_data.digest == new_data.digest or not (base.lists_examples and candidate.lists_examples):
        if not is_same_split:
            raise _examples_not_recorded(names, base, split)
        classes = new_data.classes + old_data.classes[len(new_data.classes) :]
        return Match(old, new, classes, np.arange(len(new.labels)), None)

    if is_same_split:
        old_rows = new_rows = np.arange(len(new.labels))
    else:
        old_rows, new_rows = _common_rows(base, candidate, split)
        if len(new_rows) < _needed_in_common(base, candidate, split):
            raise _too_few(names, base, candidate, split)

    classes, renumbered = _join_classes(base, candidate)
    labels = new.labels[new_rows]
    return Match(
        base=Predictions(old.seeds, renumbered[old.predicted[:, old_rows]], labels),
        candidate=Predictions(new.seeds, new.predicted[:, new_rows], labels),
        classes=classes,
        rows=new_rows,
        change=_describe_change(base, candidate, classes, renumbered),
    )


def _common_rows(base: Result, candidate: Result, split: str) -> tuple[Array, Array]:
    old, new = base.examples(split)["id"], candidate.examples(split)["id"]
    _, old_rows, new_rows = np.intersect1d(old, new, return_indices=True)
    return old_rows, new_rows


def _needed_in_common(base: Result, candidate: Result, split: str) -> int:
    smaller = min(len(np.unique(side.examples(split)["id"])) for side in (base, candidate))
    return max(2, min(ENOUGH_IN_COMMON, math.ceil(smaller / 2)))


def _join_classes(base: Result, candidate: Result) -> tuple[list[str], Array]:
    """Return all the classes, and the index among them of each of the base's classes.

    A class that was only renamed, or merged into another, keeps the credit for its right answers.
    """
    old_classes, classes = base.provenance.data.classes, list(candidate.provenance.data.classes)
    if old_classes == classes:
        return classes, np.arange(len(classes))
    old, new = base.examples(*SPLITS), candidate.examples(*SPLITS)
    _, old_rows, new_rows = np.intersect1d(old["id"], new["id"], return_indices=True)
    old_labels, new_labels = old["label"][old_rows], new["label"][new_rows]

    numbers = []
    for number, name in enumerate(old_classes):
        if name not in classes:
            went_to = np.bincount(new_labels[old_labels == number], minlength=1)
            if went_to.any() and went_to.max() >= RENAMED_SHARE * went_to.sum():
                numbers.append(int(went_to.argmax()))
                continue
            classes.append(name)
        numbers.append(classes.index(name))
    return classes, np.array(numbers)


def _describe_change(
    base: Result, candidate: Result, classes: list[str], renumbered: Array
) -> DataChange:
    old, new = base.examples(*SPLITS), candidate.examples(*SPLITS)
    old["label"] = renumbered[old["label"]]
    in_both = np.intersect1d(old["id"], new["id"])
    # View each id and its label as one byte string, which sorts quickly.
    as_bytes = f"S{old.itemsize}"
    differing = np.setxor1d(old.view(as_bytes), new.view(as_bytes)).view(old.dtype)

    old_classes, new_classes = base.provenance.data.classes, candidate.provenance.data.classes
    now_called = {name: classes[n] for name, n in zip(old_classes, renumbered, strict=True)}
    return DataChange(
        added=len(np.unique(new["id"])) - len(in_both),
        removed=len(np.unique(old["id"])) - len(in_both),
        relabelled=len(np.intersect1d(differing["id"], in_both)),
        added_classes=[name for name in new_classes if name not in now_called.values()],
        removed_classes=classes[len(new_classes) :],
        renamed_classes={name: now for name, now in now_called.items() if name != now},
    )


def _too_few(names: tuple[str, str], base: Result, candidate: Result, split: str) -> Problem:
    sizes = [f"{side.provenance.data.splits[split].count:,}" for side in (base, candidate)]
    common = len(_common_rows(base, candidate, split)[0])
    message = (
        f"{' and '.join(names)} were scored on different examples: of their {' and '.join(sizes)} "
        f"{split} examples, {common:,} are the same, which is too few for a verdict."
    )
    other = next(name for name in SCORED if name != split)
    if len(_common_rows(base, candidate, other)[0]) >= _needed_in_common(base, candidate, other):
        message += f" `digitlab compare --split {other}` has enough."
    return Problem(
        f"{message} To judge the new data, put the examples that {names[0]} was scored on in its "
        f"{split} split, and run `dvc repro`: results/{predictions_file(split)} in {names[0]} "
        f"names them. To judge only the recipe, train that of {names[0]} on the new data."
    )


def _examples_not_recorded(names: tuple[str, str], base: Result, split: str) -> Problem:
    earlier = names[1] if base.lists_examples else names[0]
    return Problem(
        f"{' and '.join(names)} were scored on different {split} examples, and {earlier} is from "
        "a release that did not record which. Train its recipe again with this release, on its "
        "own data or on the new, and compare with that."
    )
