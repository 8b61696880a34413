"""Labels that were typed or computed, as one spelling for each class.

A folder's name does not come through here: it is its class, exactly.
"""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from pipeline.errors import Problem, listing
from pipeline.files import Array

NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"
# 1,000 could be one or a thousand, and 4e00 is more often a character's code than a number.
PLAIN_NUMBER = r"[-+]?\d+(\.\d*|,(?!\d{3}$)\d+)?([eE][-+]\d+)?"
NEVER_A_CLASS = r"|nan|#(n/a|div/0!|ref!|value!|name\?|null!|num!|error!|spill!)"
PLACEHOLDER = r"-?inf|n/?a|null|none|[-?]|#.+"  # what people put for "unknown"
RARE = 3  # a label on fewer rows than this may be a slip


def is_number(text: str) -> bool:
    return re.fullmatch(NUMBER, text.strip()) is not None


def class_name(label: object) -> str:
    """One spelling for 7, 7.0, " 7" and "07", and for an accent however it was typed."""
    text = unicodedata.normalize("NFC", str(label).strip())
    if re.fullmatch(PLAIN_NUMBER, text):
        value = float(text.replace(",", "."))
        if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
    return text


def natural_order(name: str) -> list[tuple[str, int]]:
    """A sort key that puts 2 before 10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", name)]


def in_order(classes: Iterable[str]) -> list[str]:
    classes = sorted(classes, key=lambda name: (natural_order(name), name))
    if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in classes):
        classes.sort(key=float)
    return classes


def tidy(where: str, values: Array, names: Array) -> Array:
    """Each row's class name. `names` are the rows' own, for messages."""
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
    """For each row."""
    return np.asarray(((rows == 1).sum(axis=1) == 1) & ((rows != 0).sum(axis=1) == 1))


def _refuse_missing(where: str, first_names: dict[str, str], counts: Array) -> None:
    mostly_numbers = 2 * counts[[is_number(label) for label in first_names]].sum() > counts.sum()
    for (label, name), count in zip(first_names.items(), counts, strict=True):
        is_placeholder = re.fullmatch(PLACEHOLDER, label.lower())
        if mostly_numbers:
            is_slip = not is_number(label) and (is_placeholder or count < RARE)
        else:
            is_slip = bool(is_placeholder) and count < RARE
        if is_slip or re.fullmatch(NEVER_A_CLASS, label.lower()):
            raise Problem(
                f"{where}: the label of {name} is missing or mistyped ({label!r}). "
                "Mend or remove it."
            )


def _refuse_two_spellings(where: str, first_names: dict[str, str]) -> None:
    """`a` and `A` can be two classes. `cat`, `CAT` and `cat.` are more likely one."""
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
