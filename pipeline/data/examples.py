"""What every reader returns, and the rules that they share: limits, pixels, labels and names."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import prod

import numpy as np

from pipeline.console import Problem
from pipeline.files import Array

MAX_IMAGES = 5_000_000
MAX_BYTES = 4 * 2**30  # of pixels, at one byte each
MAX_CLASSES = 1000
CHUNK = 4_000_000  # pixels converted at a time

SPLIT_WORDS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing", "t10k"),
}


@dataclass(frozen=True)
class Examples:
    where: str  # for messages
    images: Array  # uint8 (examples, height, width)
    labels: Array  # text or numbers, (examples,)

    def __post_init__(self) -> None:
        if len(self.images) != len(self.labels):
            raise Problem(
                f"{self.where}: {len(self.images):,} images but {len(self.labels):,} labels. "
                "Give each image one label."
            )
        if not self.images.size:
            raise Problem(f"{self.where} holds no images. Add some, or remove it.")


def split_named(name: str) -> str | None:
    """The split that a file or folder name speaks of. The last such word counts."""
    words = re.findall(r"t10k|[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower())
    found = [split for word in words for split in SPLIT_WORDS if word in SPLIT_WORDS[split]]
    return found[-1] if found else None


def check_size(where: str, shape: tuple[int, ...]) -> None:
    """Call this with the size that a file claims, before anything is allocated."""
    if shape[0] > MAX_IMAGES or prod(shape) > MAX_BYTES:
        raise Problem(
            f"{where} holds or claims {' x '.join(f'{n:,}' for n in shape)} values. The limit is "
            f"{MAX_IMAGES:,} images and {MAX_BYTES // 2**30} GiB of pixels. Use a sample, "
            "or fetch the file again if it is damaged."
        )


def square(where: str, pixels: int) -> tuple[int, int]:
    side = round(pixels**0.5)
    if side < 2 or side * side != pixels:
        raise Problem(
            f"{where}: {pixels} pixels in a row do not make a square image. Remove what is not a "
            "pixel or the label; for other shapes, name a table's columns 1x1, 1x2, ... or give "
            "an array its height and width."
        )
    return side, side


def to_bytes(where: str, chunks: Iterable[Array], place: Callable[[int], str]) -> Array:
    """Join (rows, pixels) chunks of 0-255 or 0-1 values as uint8. `place` names a row."""
    parts, bright, fine, done = [], [], [], 0
    for chunk in chunks:
        check_size(where, (done + len(chunk), chunk.shape[1]))
        peaks = chunk.max(axis=1)
        if not (fits := (chunk.min(axis=1) >= 0) & (peaks <= 255)).all():
            row = int(fits.argmin())
            column = int(((chunk[row] >= 0) & (chunk[row] <= 255)).argmin())
            value = chunk[row, column]
            fault = "is missing or not a number" if np.isnan(value) else f"is {value:g}"
            raise Problem(
                f"{where}, {place(done + row)}: pixel {column + 1} {fault}. Pixels run from 0 to "
                "255, or from 0 to 1. Mend the row, or copy the file again if it was cut off."
            )
        dim = peaks <= 1
        faint = chunk[dim]
        part = (np.rint(chunk) if chunk.dtype.kind == "f" else chunk).astype(np.uint8)
        part[dim] = np.rint(faint.astype(np.float32) * 255)
        fractions = dim.copy()
        fractions[dim] = ((faint > 0) & (faint < 1)).any(axis=1)
        parts.append(part)
        bright.append(~dim)
        fine.append(fractions)
        done += len(chunk)
    if not done:
        raise Problem(f"{where} holds no images. Add some, or remove it.")
    pixels, is_bright, is_fine = map(np.concatenate, (parts, bright, fine))
    if is_bright.any() and is_fine.any():
        odd = min(is_bright, is_fine, key=np.count_nonzero)
        raise Problem(
            f"{where}, {place(int(odd.argmax()))}: this row's pixels are out of the others' range, "
            "as some rows run from 0 to 1 and some above. Use one scale throughout."
        )
    if is_bright.any():  # then rows of only 0 and 1 were on the 0-255 scale too
        pixels[~is_bright] //= 255
    return pixels


def nth_image(row: int) -> str:
    return f"image {row + 1}"


def is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text.strip()) is not None


def class_name(label: object) -> str:
    """One spelling for 7, 7.0, " 7", "07" and 7e0, and for an accent however it was typed."""
    text = unicodedata.normalize("NFC", str(label).strip())
    if is_number(text) and abs(value := float(text.replace(",", "."))) < 2**53 and not value % 1:
        return str(int(value))
    return text


def natural(name: str) -> list[tuple[str, int]]:
    """A sort key that puts 2 before 10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", name)]
