"""Normalise typed or computed labels, so that each class has one spelling.

Folder names are not normalised here: a folder's name is exactly its class.
"""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from pipeline.errors import Problem, listing
from pipeline.files import Array

NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"
# This leaves out 1,000, which could be one or a thousand, and 4e00, which is often a code point.
PLAIN_NUMBER = r"[-+]?\d+(\.\d*|,(?!\d{3}$)\d+)?([eE][-+]\d+)?"
NEVER_A_CLASS = r"|nan|#(n/a|div/0!|ref!|value!|name\?|null!|num!|error!|spill!)"
PLACEHOLDER = r"-?inf|n/?a|null|none|[-?]|#.+"  # People write these for "unknown".
MIN_LABEL_ROWS = 3  # A label on fewer rows than this may be a typo.


def is_number(text: str) -> bool:
    return re.fullmatch(NUMBER, text.strip()) is not None


def class_name(label: object) -> str:
    """Return one spelling for 7, 7.0, " 7" and "07", and one Unicode form for accents."""
    text = unicodedata.normalize("NFC", str(label).strip())
    if re.fullmatch(PLAIN_NUMBER, text):
        value = float(text.replace(",", "."))
        if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
    return text


def natural_order(name: str) -> list[tuple[str, int]]:
    """Return a sort key that puts 2 before 10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", name)]


def in_order(classes: Iterable[str]) -> list[str]:
    classes = sorted(classes, key=lambda name: (natural_order(name), name))
    if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in classes):
        classes.sort(key=float)
    return classes


def tidy(where: str, values: Array, names: Array) -> Array:
    """Return each row's class name, or refuse bad labels. Messages cite rows by `names`."""
    if len(values) != len(names):
        raise Problem(
            f"{where}: {len(names):,} images but {len(values):,} labels. Give each image one label."
        )
    distinct, inverse = np.unique(values, return_inverse=True)
    labels = np.array([class_name(value) for value in distinct], str)[inverse]
    classes, first_rows, counts = np.unique(labels, return_index=True, return_counts=True)
    first_names = dict(zip(classes.tolist(), names[first_rows], strict=True))
    _refuse_missing(where, first_names, counts)
    _refuse_two_spellings(where, first_names)
    return labels


def is_one_hot(rows: Array) -> Array:
    return np.asarray(((rows == 1).sum(axis=1) == 1) & ((rows != 0).sum(axis=1) == 1))


def _refuse_missing(where: str, first_names: dict[str, str], counts: Array) -> None:
    mostly_numbers = 2 * counts[[is_number(label) for label in first_names]].sum() > counts.sum()
    for (label, name), count in zip(first_names.items(), counts, strict=True):
        is_placeholder = re.fullmatch(PLACEHOLDER, label.lower())
        if mostly_numbers:
            is_typo = not is_number(label) and (is_placeholder or count < MIN_LABEL_ROWS)
        else:
            is_typo = bool(is_placeholder) and count < MIN_LABEL_ROWS
        if is_typo or re.fullmatch(NEVER_A_CLASS, label.lower()):
            raise Problem(
                f"{where}: the label of {name} is missing or mistyped ({label!r}). "
                "Fix or remove it."
            )


def _refuse_two_spellings(where: str, first_names: dict[str, str]) -> None:
    """Refuse labels such as `cat`, `CAT` and `cat.` together. `a` and `A` can be two classes."""
    spellings: dict[str, list[str]] = {}
    for label in first_names:
        folded = unicodedata.normalize("NFKC", label).casefold()
        bare = re.sub(r"[\s_]+", " ", folded).strip(" .,;:!?*'\"")
        if len(bare) > 1 and not is_number(bare):
            spellings.setdefault(bare, []).append(label)
    for labels in spellings.values():
        if len(labels) > 1:
            uses = listing([f"{label!r} (first at {first_names[label]})" for label in labels])
            raise Problem(
                f"{where}: one class seems to be spelt in several ways: {uses}. Use one spelling "
                "or, if they are different classes, names that differ more."
            )
