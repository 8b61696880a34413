"""Number the classes, order the examples and draw the missing splits, by content alone.

Neither the form of a source nor the order of its rows leaves a trace in what comes out.
"""

import hashlib
import re
from dataclasses import dataclass

import numpy as np

from pipeline import files
from pipeline.console import Problem
from pipeline.data.dataset import SCORED, SPLITS
from pipeline.data.examples import (
    CHUNK,
    MAX_CLASSES,
    Examples,
    check_size,
    class_name,
    is_number,
    natural,
)
from pipeline.files import Array


@dataclass(frozen=True)
class Part:
    """Some rows of a source's split, in their final order."""

    examples: Examples
    rows: Array
    labels: Array  # class numbers of those rows
    keys: Array  # hashes of those rows

    def only(self, mask: Array) -> "Part":
        return Part(self.examples, self.rows[mask], self.labels[mask], self.keys[mask])

    def images(self) -> Array:
        source = self.examples.images
        images = np.empty((len(self.rows), *source.shape[1:]), np.uint8)
        step = max(1, CHUNK // source[0].size)
        for start in range(0, len(images), step):
            images[start : start + step] = source[self.rows[start : start + step]]
        return images.reshape(len(images), -1)

    def digest(self) -> str:
        shape = str(self.examples.images.shape[1:]).encode()
        return files.sha256(shape + self.keys.tobytes() + self.labels.astype("<i4").tobytes())


def arrange(source: dict[str, Examples], holdout: float) -> tuple[list[str], dict[str, Part]]:
    """The class names, and all three splits."""
    if "train" not in source:
        if len(source) > 1:
            wheres = " and ".join(examples.where for examples in source.values())
            raise Problem(f"{wheres} have no training split beside them. Add one named `train`.")
        source = {"train": next(iter(source.values()))}
    train = source["train"]
    count = sum(len(examples.labels) for examples in source.values())
    check_size(train.where, (count, *train.images.shape[1:]))
    classes = _classes(train)
    parts = {split: _order(examples, classes, train) for split, examples in source.items()}
    sizes = np.bincount(parts["train"].labels)
    for split in reversed(SCORED):
        if split not in parts:
            drawn = _draw(parts["train"].labels, np.maximum(1, np.rint(sizes * holdout)))
            if not drawn.any():
                raise Problem(
                    f"{train.where} has too few examples to spare a {split} split. "
                    "Give each class at least three."
                )
            parts[split], parts["train"] = parts["train"].only(drawn), parts["train"].only(~drawn)
    return classes, {split: parts[split] for split in SPLITS}


def _classes(train: Examples) -> list[str]:
    values, first, counts = np.unique(train.labels, return_index=True, return_counts=True)
    names = [class_name(value) for value in values]
    numbered = 2 * counts[[is_number(name) for name in names]].sum() > counts.sum()
    for name, row, count in zip(names, first, counts, strict=True):
        is_gap = re.fullmatch(r"nan|-?inf|n/?a|null|none|[-?]|#.+", name.lower())
        if name in ("", "nan") or (numbered and not is_number(name) and (is_gap or count < 3)):
            raise Problem(
                f"{train.where}, example {row + 1}: the label is missing or mistyped ({name!r}). "
                "Mend or remove it."
            )
    classes = sorted(set(names), key=lambda name: (natural(name), name))
    if len(classes) == 1:
        raise Problem(
            f"{train.where} has one class only: every label is {classes[0]!r}. Add another class. "
            "In a table, check that the labels are in the first column or in one named `label`."
        )
    if len(classes) > MAX_CLASSES:
        raise Problem(
            f"{train.where} has {len(classes):,} different labels, and the limit is "
            f"{MAX_CLASSES:,}. Check that the labels are classes, not row numbers or names."
        )
    return classes


def _order(examples: Examples, classes: list[str], train: Examples) -> Part:
    if examples.images.shape[1:] != train.images.shape[1:]:
        raise Problem(
            f"{examples.where} has images of {examples.images.shape[1:]} pixels, but {train.where} "
            f"of {train.images.shape[1:]}. Give all splits one size."
        )
    values, first, inverse = np.unique(examples.labels, return_index=True, return_inverse=True)
    numbers = {name: number for number, name in enumerate(classes)}
    for name, row in zip(map(class_name, values), first, strict=True):
        if name not in numbers:
            raise Problem(
                f"{examples.where}, example {row + 1}: the label {name!r} is not in the training "
                "split. Mend or remove it."
            )
    labels = np.array([numbers[class_name(value)] for value in values], np.int32)[inverse]
    hashes = (hashlib.sha256(image.tobytes()).digest()[:16] for image in examples.images)
    keys = np.fromiter(hashes, "S16", len(labels))
    rows = np.lexsort((labels, keys))
    return Part(examples, rows, labels[rows], keys[rows])


def _draw(labels: Array, quotas: Array) -> Array:
    """Each class's first rows. Hash order is a shuffle with a fixed seed that new data joins."""
    drawn = np.zeros(len(labels), bool)
    for label, quota in enumerate(quotas):
        rows = np.flatnonzero(labels == label)
        drawn[rows[: min(int(quota), len(rows) - 1)]] = True
    return drawn
