"""The Dataset that every source becomes, and how it is saved and loaded."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np

from pipeline import files
from pipeline.files import Array
from pipeline.params import Data, Strict

SPLITS = ("train", "validation", "test")
SCORED = ("validation", "test")
ARRAYS = ("images", "labels", "ids", "sources")


class Preparation(Strict):
    """The rule that turns an image into a model's input. One is chosen for the whole source."""

    method: Literal["handwriting", "resize"]
    shape: tuple[int, int, int]  # height, width, and 1 or 3 channels
    white: int  # the value of white where a file does not define it, as in a table
    source_size: tuple[int, int]  # Handwriting on black at this size is not redrawn.
    one_piece: bool  # If true, each character is connected, so separate marks are split.

    @property
    def size(self) -> tuple[int, int]:
        return self.shape[:2]

    @property
    def is_colour(self) -> bool:
        return self.shape[2] == 3

    @property
    def image_shape(self) -> tuple[int, ...]:
        """Return the shape as Pillow has it, in which a grey image has no channel axis."""
        return self.shape if self.is_colour else self.size


class SplitInfo(Strict):
    count: int
    digest: str


class DatasetInfo(Strict):
    name: str
    digest: str  # of the prepared images and their labels, whatever form they came in
    source_digest: str  # of the files that `data.source` names
    preparation: Preparation
    classes: list[str]
    splits: dict[str, SplitInfo]
    dropped_copies: int = 0  # copies of scored examples that were left out of training

    @property
    def shape(self) -> tuple[int, int, int]:
        """Return the model's input shape: height, width and channels."""
        return self.preparation.shape

    @property
    def row_length(self) -> int:
        return math.prod(self.shape)


class Origin(Strict):
    """A Dataset's description, and the settings that it was made with."""

    info: DatasetInfo
    settings: Data


@dataclass(frozen=True)
class Dataset:
    """Prepared examples. Each dictionary maps a split to an array with one row per example."""

    origin: Origin
    images: dict[str, Array]  # uint8 (examples, row length)
    labels: dict[str, Array]  # int32 indices into `info.classes`
    ids: dict[str, Array]  # digests of the original pixels, in ascending order
    sources: dict[str, Array]  # each example's file or row, as UTF-8
    folder: Path | None = None  # where it was loaded from

    @property
    def info(self) -> DatasetInfo:
        return self.origin.info

    def pictures(self, split: str) -> Array:
        """Return a split's images as uint8 (examples, height, width), with a last axis if RGB."""
        return self.images[split].reshape(-1, *self.info.preparation.image_shape)

    def source(self, split: str, example: int) -> str:
        name: bytes = self.sources[split][example]
        return name.decode()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in ARRAYS:
            for split, array in getattr(self, name).items():
                np.save(folder / f"{split}_{name}.npy", array)
        files.write(folder, {"origin.json": files.to_json(self.origin.model_dump())})

    @classmethod
    def load(cls, folder: Path) -> Self:
        def by_split(name: str) -> dict[str, Array]:
            # Nothing writes to these arrays, but TensorFlow would copy read-only memory.
            paths = {split: folder / f"{split}_{name}.npy" for split in SPLITS}
            return {split: np.asarray(np.load(paths[split], mmap_mode="c")) for split in SPLITS}

        origin = Origin.model_validate_json((folder / "origin.json").read_bytes())
        return cls(origin, **{name: by_split(name) for name in ARRAYS}, folder=folder)

    @classmethod
    def try_load(cls, folder: Path) -> Self | None:
        """Load the data set in this folder, or return None if it is missing or incomplete."""
        try:
            return cls.load(folder)
        except (OSError, ValueError, EOFError):
            return None
