"""The names of splits and classes, as people write them."""

import re
import unicodedata

SPLIT_BY_WORD = {
    "train": "train",
    "training": "train",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "dev": "validation",
    "test": "test",
    "testing": "test",
    "t10k": "test",
}


def split_named(name: str) -> str | None:
    """The split that a file or folder name mentions. The last such word counts."""
    without_camel_case = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    for word in reversed(re.findall(r"t10k|[a-z]+", without_camel_case.lower())):
        if word in SPLIT_BY_WORD:
            return SPLIT_BY_WORD[word]
    return None


def is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text.strip()) is not None


def class_name(label: object) -> str:
    """One spelling for 7, 7.0, " 7", "07" and 7e0, and for an accent however it was typed."""
    text = unicodedata.normalize("NFC", str(label).strip())
    if is_number(text):
        value = float(text.replace(",", "."))
        if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
    return text


def natural_order(name: str) -> list[tuple[str, int]]:
    """A sort key that puts 2 before 10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", name)]
