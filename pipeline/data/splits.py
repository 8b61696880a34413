"""Number the classes, order the examples and draw the missing splits, by content alone.

Neither the form of a source nor the order of its rows leaves a trace in what comes out.
"""

import hashlib
import re
from dataclasses import dataclass

import numpy as np

from pipeline import files
from pipeline.data.dataset import SPLITS
from pipeline.data.examples import CHUNK_PIXELS, MAX_CLASSES, Examples, Splits, check_size
from pipeline.data.names import class_name, is_number, natural_order
from pipeline.errors import Problem
from pipeline.files import Array

PLACEHOLDER = r"nan|-?inf|n/?a|null|none|[-?]|#.+"  # what people and spreadsheets put for "none"


@dataclass(frozen=True)
class Selection:
    """Some rows of a source's split, in their final order."""

    examples: Examples
    rows: Array
    labels: Array  # the class numbers of those rows
    hashes: Array  # of those rows' pixels

    def only(self, mask: Array) -> "Selection":
        return Selection(self.examples, self.rows[mask], self.labels[mask], self.hashes[mask])

    def images(self) -> Array:
        """uint8 (examples, pixels)"""
        source = self.examples.images
        images = np.empty((len(self.rows), *source.shape[1:]), np.uint8)
        rows_a_chunk = max(1, CHUNK_PIXELS // source[0].size)
        for start in range(0, len(images), rows_a_chunk):
            chunk = slice(start, start + rows_a_chunk)
            images[chunk] = source[self.rows[chunk]]
        return images.reshape(len(images), -1)

    def digest(self) -> str:
        shape = str(self.examples.image_shape).encode()
        return files.sha256(shape + self.hashes.tobytes() + self.labels.astype("<i4").tobytes())


def arrange(source: Splits, holdout: float) -> tuple[list[str], dict[str, Selection]]:
    """The class names, and all three splits."""
    if "train" not in source:
        if len(source) > 1:
            places = " and ".join(examples.where for examples in source.values())
            raise Problem(f"{places} have no training split beside them. Add one named `train`.")
        source = {"train": next(iter(source.values()))}
    train = source["train"]
    count = sum(len(examples.labels) for examples in source.values())
    check_size(train.where, (count, *train.image_shape))

    classes = _list_classes(train)
    splits = {name: _order(examples, classes, train) for name, examples in source.items()}
    quotas = np.maximum(1, np.rint(np.bincount(splits["train"].labels) * holdout))
    for name in ("test", "validation"):
        if name in splits:
            continue
        drawn = _draw(splits["train"].labels, quotas)
        if not drawn.any():
            raise Problem(
                f"{train.where} has too few examples to spare a {name} split. "
                "Give each class at least three."
            )
        splits[name] = splits["train"].only(drawn)
        splits["train"] = splits["train"].only(~drawn)
    return classes, {name: splits[name] for name in SPLITS}


def _list_classes(train: Examples) -> list[str]:
    values, first_rows, counts = np.unique(train.labels, return_index=True, return_counts=True)
    names = [class_name(value) for value in values]
    mostly_numbers = 2 * counts[[is_number(name) for name in names]].sum() > counts.sum()
    for name, row, count in zip(names, first_rows, counts, strict=True):
        is_word_among_numbers = mostly_numbers and not is_number(name)
        is_no_class = count < 3 or re.fullmatch(PLACEHOLDER, name.lower())
        if name in ("", "nan") or (is_word_among_numbers and is_no_class):
            raise Problem(
                f"{train.where}, example {row + 1}: the label is missing or mistyped ({name!r}). "
                "Mend or remove it."
            )

    classes = sorted(set(names), key=lambda name: (natural_order(name), name))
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


def _order(examples: Examples, classes: list[str], train: Examples) -> Selection:
    """All the examples, with class numbers for labels, in the order of their pixels' hashes."""
    if examples.image_shape != train.image_shape:
        raise Problem(
            f"{examples.where} has images of {examples.image_shape} pixels, but {train.where} "
            f"of {train.image_shape}. Give all splits one size."
        )
    values, first_rows, inverse = np.unique(examples.labels, return_index=True, return_inverse=True)
    names = [class_name(value) for value in values]
    numbers = {name: number for number, name in enumerate(classes)}
    for name, row in zip(names, first_rows, strict=True):
        if name not in numbers:
            raise Problem(
                f"{examples.where}, example {row + 1}: the label {name!r} is not in the training "
                "split. Mend or remove it."
            )
    labels = np.array([numbers[name] for name in names], np.int32)[inverse]

    digests = (hashlib.sha256(image.tobytes()).digest()[:16] for image in examples.images)
    hashes = np.fromiter(digests, "S16", len(labels))
    rows = np.lexsort((labels, hashes))
    return Selection(examples, rows, labels[rows], hashes[rows])


def _draw(labels: Array, quotas: Array) -> Array:
    """Mark each class's first rows, but never all of them. Hash order is already a shuffle."""
    drawn = np.zeros(len(labels), bool)
    for label, quota in enumerate(quotas):
        rows = np.flatnonzero(labels == label)
        drawn[rows[: min(int(quota), len(rows) - 1)]] = True
    return drawn
