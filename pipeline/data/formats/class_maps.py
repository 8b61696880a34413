"""What EMNIST and Kuzushiji publish beside their images: the name of each numbered class."""

import csv
import re
from pathlib import Path

from pipeline.files import Array


def is_map(name: str) -> bool:
    return name.lower().endswith(("-mapping.txt", "_classmap.csv"))


def upright(path: Path, images: Array) -> Array:
    """EMNIST's images are transposed, in every form in which it is published."""
    return images.swapaxes(1, 2) if path.name.lower().startswith("emnist") else images


def names_beside(images: Path) -> dict[str, str]:
    """By label, if the file of these images has its map beside it."""
    words = images.name.split("-")
    emnist = images.with_name(f"{'-'.join(words[:2])}-mapping.txt")
    if emnist.is_file():  # each line holds a label and a character's code
        pairs = re.findall(r"(?m)^(\d+) (\d{1,5})", emnist.read_text("utf-8-sig", "replace"))
        return {label: chr(int(code)) for label, code in pairs}

    kuzushiji = images.with_name(f"{words[0]}_classmap.csv")
    if kuzushiji.is_file():
        rows = csv.DictReader(kuzushiji.read_text("utf-8-sig", "replace").splitlines())
        return {row["index"]: row["char"] for row in rows if row.get("index") and row.get("char")}
    return {}
