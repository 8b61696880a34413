"""Find labels in file names, as in cat.1.jpg."""

import re
from collections import Counter
from collections.abc import Collection

from pipeline.data.labels import class_name
from pipeline.errors import Problem, listing

WORD_LABEL = re.compile(r"(.*?[^\W\d_])[-._ ]*\(?(\d+)\)?")
NUMBER_LABEL = re.compile(r"(\d{1,3})[-._ ]+\(?(\d+)\)?")
# Cameras and scanners give files these names, which are not labels.
DEVICE_NAME = re.compile(
    r"_?(img|dsc|dscn|dscf|pxl|gopr|dji|mvimg|image|photo|picture|pic|scan|frame|screenshot)"
    r"([-._ ].*)?|(train|test|val|valid)",
    re.IGNORECASE,
)
MIN_EXAMPLES_PER_CLASS = 3  # on average


def find_labels(names: list[str], classes: Collection[str] = ()) -> list[str | None] | None:
    """Return each file's label, or None unless most files share a few labels or have `classes`."""
    labels = [pair[0] if (pair := _label_and_number(name)) else None for name in names]
    counts = Counter(label for label in labels if label)
    if classes:
        known = sum(count for label, count in counts.items() if class_name(label) in classes)
        return labels if 2 * known > len(names) else None
    are_few = 2 <= len(counts) <= counts.total() / MIN_EXAMPLES_PER_CLASS
    return labels if are_few and 2 * counts.total() > len(names) else None


def require_labels(
    where: str, names: list[str], labels: list[str | None], is_training: bool
) -> list[str]:
    """Return the labels. Refuse names that lack one, or in which either number could be it."""
    unlabelled = [name for name, label in zip(names, labels, strict=True) if not label]
    if unlabelled:
        raise Problem(
            f"{where} has its labels in the names of files, but {listing(unlabelled, limit=20)} "
            "cannot be read as LABEL.NUMBER. Rename or remove each."
        )
    classes = {label for label in labels if label}
    numbers = {pair[1] for name in names if (pair := _label_and_number(name))}
    if is_training and all(map(str.isdecimal, classes)) and len(numbers) <= max(10, len(classes)):
        raise Problem(
            f"{where}: in a name such as {names[0]}, the label could be the first number or the "
            "last. Put the pictures in a folder for each class, or list their labels in a table."
        )
    return [label for label in labels if label]


def _label_and_number(name: str) -> tuple[str, str] | None:
    stem = name.rpartition("/")[2].rpartition(".")[0]
    match = NUMBER_LABEL.fullmatch(stem) or WORD_LABEL.fullmatch(stem)
    if match is None or DEVICE_NAME.fullmatch(match[1]):
        return None
    return match[1], match[2]
