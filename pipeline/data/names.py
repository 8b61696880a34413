"""Recognise splits in the names of files, folders and arrays."""

import re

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
FILLERS = ("set", "data", "dataset", "split", "dir", "images", "imgs", "pictures", "photos")

_SPLIT = "|".join(sorted(SPLIT_BY_WORD, key=len, reverse=True))
RUN_TOGETHER = re.compile(rf"([xy]?)({_SPLIT})([xy]|labels|{'|'.join(FILLERS)})?")


def words(name: str) -> list[str]:
    """Split a name into words. `trainX_v2` and `trainx v2` both give train, x, v and 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    separate: list[str] = []
    for word in re.findall(r"t10k|[^\W\d_]+|\d+", spaced):
        match = RUN_TOGETHER.fullmatch(word)
        separate += filter(None, match.groups()) if match else [word]
    return separate


def split_named(name: str) -> str | None:
    """Return the last split that a name mentions, or None."""
    splits = [SPLIT_BY_WORD[word] for word in words(name) if word in SPLIT_BY_WORD]
    return splits[-1] if splits else None


def other_words(name: str) -> tuple[str, ...]:
    """Return a name's words besides its split: "seg" for both `seg_train` and `seg_test_set`."""
    ignored = (*SPLIT_BY_WORD, *FILLERS)
    return tuple(word for word in words(name) if word not in ignored and not word.isdecimal())
