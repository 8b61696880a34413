"""The types that every reader returns, and the limits on a source's size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from pipeline.errors import Problem
from pipeline.files import Array

MAX_IMAGES = 5_000_000
MAX_BYTES = 4 * 2**30  # of pixels, at one byte per channel
MAX_CLASSES = 1000
CHUNK_PIXELS = 4_000_000  # This many pixels are converted at a time.


class Picture(NamedTuple):
    """An encoded picture, which is a whole file or a range of bytes in one."""

    path: str
    digest: str = ""  # of its bytes
    offset: int = 0
    length: int = -1  # -1 reads to the end of the file.


Images = Array | list[Picture]  # an array is uint8 (examples, height, width), or with 3 channels


@dataclass(frozen=True)
class Examples:
    where: str  # their location, for messages
    split: str
    images: Images
    labels: Array  # text
    names: Array  # each example's file or row

    def __post_init__(self) -> None:
        if len(self.images) != len(self.labels):
            raise Problem(
                f"{self.where}: {len(self.images):,} images but {len(self.labels):,} labels. "
                "Give each image one label."
            )
        if not len(self.images):
            raise Problem(f"{self.where} holds no images. Add some, or remove it.")

    def part(self, split: str, rows: Array | slice) -> Self:
        images = self.images
        if isinstance(images, list):
            images = [images[row] for row in np.arange(len(images))[rows]]
        else:
            images = images[rows]
        labels, names = self.labels[rows], self.names[rows]
        return replace(self, split=split, images=images, labels=labels, names=names)


@dataclass(frozen=True)
class Reading:
    parts: list[Examples]
    class_names: dict[str, str] = field(default_factory=dict)  # by label, if the source has them


def as_names(names: Iterable[str]) -> Array:
    return np.array(list(names), object)


def indexed_names(array_name: str, count: int) -> Array:
    return as_names(f"{array_name}[{row}]" for row in range(count))


def check_size(where: str, shape: tuple[int, ...]) -> None:
    """Refuse a shape that is over the limits. Call this before allocating the array."""
    if shape[0] > MAX_IMAGES or math.prod(shape) > MAX_BYTES:
        size = " x ".join(f"{side:,}" for side in shape)
        raise Problem(
            f"{where} holds or claims {size} values. The limit is {MAX_IMAGES:,} images and "
            f"{MAX_BYTES // 2**30} GiB of pixels. Use a sample, or fetch the file again if it is "
            "damaged."
        )
