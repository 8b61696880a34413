"""Number the classes, order the examples and draw the missing splits, by content alone.

The outcome does not depend on a source's format or on the order of its rows.
"""

from dataclasses import dataclass

import numpy as np

from pipeline.data.dataset import SCORED, SPLITS
from pipeline.data.examples import MAX_CLASSES, Examples
from pipeline.data.labels import in_order
from pipeline.errors import Problem, listing
from pipeline.files import Array


@dataclass(frozen=True)
class Arrangement:
    """The rows of each split. Rows are numbered through all the parts in order."""

    classes: list[str]
    labels: Array  # each row's class number
    rows: dict[str, Array]  # by split, in their final order
    dropped: Array  # training rows that are copies of scored ones


def arrange(parts: list[Examples], ids: Array, holdout: float) -> Arrangement:
    given = [part.split for part in parts]
    if "train" not in given:
        if len(set(given)) > 1:
            places = " and ".join(dict.fromkeys(part.where for part in parts))
            raise Problem(f"{places} have no training split beside them. Add one named `train`.")
        given = ["train"] * len(parts)
    training = [part for part, split in zip(parts, given, strict=True) if split == "train"]
    where = training[0].where

    classes = _list_classes(training)
    labels = np.concatenate([_number_labels(part, classes) for part in parts])
    split_of_row = np.repeat([SPLITS.index(s) for s in given], [len(p.labels) for p in parts])
    order = np.lexsort((labels, ids))
    rows = {split: order[split_of_row[order] == SPLITS.index(split)] for split in set(given)}
    # Number the ids, because numbers match faster. Copies are adjacent here, and share a number.
    originals = np.empty(len(ids), np.int64)
    originals[order] = np.cumsum(_is_first(ids[order]))
    dropped = []

    def drop_copies_of(split: str) -> None:
        is_copy = np.isin(originals[rows["train"]], originals[rows[split]])
        dropped.append(rows["train"][is_copy])
        rows["train"] = rows["train"][~is_copy]
        _require_every_class(where, labels[rows["train"]], classes, split)

    for split in SCORED:
        if split in rows:
            drop_copies_of(split)
    distinct = rows["train"][_is_first(originals[rows["train"]])]
    quotas = np.maximum(1, np.rint(np.bincount(labels[distinct], minlength=len(classes)) * holdout))
    for split in ("test", "validation"):
        if split in rows:
            continue
        is_drawn = _draw(labels[rows["train"]], originals[rows["train"]], quotas)
        if not is_drawn.any():
            raise Problem(
                f"{where} has too few examples to spare a {split} split. "
                "Give each class at least three that differ."
            )
        rows[split], rows["train"] = rows["train"][is_drawn], rows["train"][~is_drawn]
        drop_copies_of(split)
    rows = {split: rows[split] for split in SPLITS}
    return Arrangement(classes, labels, rows, np.concatenate(dropped))


def _list_classes(training: list[Examples]) -> list[str]:
    where = training[0].where
    classes = in_order({str(name) for part in training for name in np.unique(part.labels)})
    if len(classes) == 1:
        raise Problem(
            f"{where} has one class only: every label is {classes[0]!r}. Add another class. "
            "If a table's labels are in another column, name it in data.label."
        )
    if len(classes) > MAX_CLASSES:
        raise Problem(
            f"{where} has {len(classes):,} different labels, and the limit is "
            f"{MAX_CLASSES:,}. Check that the labels are classes, not row numbers or names."
        )
    return classes


def _number_labels(part: Examples, classes: list[str]) -> Array:
    names, first_rows, inverse = np.unique(part.labels, return_index=True, return_inverse=True)
    numbers = {name: number for number, name in enumerate(classes)}
    for name, row in zip(names.tolist(), first_rows, strict=True):
        if name not in numbers:
            raise Problem(
                f"{part.where}: the label {name!r} is not in the training split, but "
                f"{part.names[row]} has it. Fix or remove it."
            )
    return np.asarray(np.array([numbers[name] for name in names.tolist()], np.int32)[inverse])


def _require_every_class(where: str, labels: Array, classes: list[str], split: str) -> None:
    empty = np.flatnonzero(np.bincount(labels, minlength=len(classes)) == 0)
    if len(empty):
        raise Problem(
            f"{where}: every training example of {listing([classes[n] for n in empty])} is a copy "
            f"of a {split} example, so none is left to train on. Add examples that differ."
        )


def _draw(labels: Array, originals: Array, quotas: Array) -> Array:
    """Mark the first rows of each class, up to its quota. Sorting by id has shuffled them.

    A copy is never drawn, so that no picture is scored twice or in two splits.
    """
    is_first = _is_first(originals)
    is_drawn = np.zeros(len(labels), bool)
    for label, quota in enumerate(quotas):
        rows = np.flatnonzero((labels == label) & is_first)
        is_drawn[rows[: max(0, min(int(quota), len(rows) - 1))]] = True
    return is_drawn


def _is_first(in_order: Array) -> Array:
    """Return whether each value differs from the one before it."""
    return np.concatenate([[True], in_order[1:] != in_order[:-1]])
