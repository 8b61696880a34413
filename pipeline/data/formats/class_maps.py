"""Read the class names that EMNIST and Kuzushiji publish beside their images."""

import csv
import re
from pathlib import Path

from pipeline.files import Array


def is_map(name: str) -> bool:
    return name.lower().endswith(("-mapping.txt", "_classmap.csv"))


def upright(path: Path, images: Array) -> Array:
    """Transpose EMNIST's images, which are published transposed in every format."""
    return images.swapaxes(1, 2) if path.name.lower().startswith("emnist") else images


def names_beside(images: Path) -> dict[str, str]:
    """Return each label's class name, if there is a class map beside this image file."""
    words = images.name.split("-")
    emnist = images.with_name(f"{'-'.join(words[:2])}-mapping.txt")
    if emnist.is_file():  # Each line holds a label and a character's code.
        pairs = re.findall(r"(?m)^(\d+) (\d{1,5})", emnist.read_text("utf-8-sig", "replace"))
        return {label: chr(int(code)) for label, code in pairs}

    kuzushiji = images.with_name(f"{words[0]}_classmap.csv")
    if kuzushiji.is_file():
        rows = csv.DictReader(kuzushiji.read_text("utf-8-sig", "replace").splitlines())
        return {row["index"]: row["char"] for row in rows if row.get("index") and row.get("char")}
    return {}
