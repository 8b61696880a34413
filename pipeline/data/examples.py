"""What every reader returns, and the limits on its size."""

import math
from dataclasses import dataclass

from pipeline.errors import Problem
from pipeline.files import Array

MAX_IMAGES = 5_000_000
MAX_BYTES = 4 * 2**30  # of pixels, at one byte each
MAX_CLASSES = 1000
CHUNK_PIXELS = 4_000_000  # converted at a time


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

    @property
    def image_shape(self) -> tuple[int, ...]:
        return tuple(self.images.shape[1:])


Splits = dict[str, Examples]
ClassNames = dict[str, str]  # by label, where a source names its labels


def check_size(where: str, shape: tuple[int, ...]) -> None:
    """Call this with the size that a file claims, before anything is allocated."""
    if shape[0] > MAX_IMAGES or math.prod(shape) > MAX_BYTES:
        size = " x ".join(f"{side:,}" for side in shape)
        raise Problem(
            f"{where} holds or claims {size} values. The limit is {MAX_IMAGES:,} images and "
            f"{MAX_BYTES // 2**30} GiB of pixels. Use a sample, or fetch the file again if it is "
            "damaged."
        )
