"""The one form that all data takes, and its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pipeline import files
from pipeline.files import Array
from pipeline.params import Data, Strict

SPLITS = ("train", "validation", "test")
SCORED = ("validation", "test")


class SplitInfo(Strict):
    count: int
    digest: str


class DatasetInfo(Strict):
    name: str
    digest: str  # of the images and labels, whatever form they came in
    source_digest: str  # of the files that `data.source` names
    shape: tuple[int, int]  # height, width
    handwriting: bool
    classes: list[str]
    splits: dict[str, SplitInfo]

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def input_shape(self) -> tuple[int, int, int]:
        """What a model takes: height, width and channels."""
        return (*self.shape, 1)


class Origin(Strict):
    """What a Dataset is, and what the download stage made it with."""

    info: DatasetInfo
    settings: Data
    code: dict[str, str]


@dataclass(frozen=True)
class Dataset:
    origin: Origin
    images: dict[str, Array]  # by split: uint8 (examples, pixels)
    labels: dict[str, Array]  # by split: int32 (examples,), indices into `info.classes`

    @property
    def info(self) -> DatasetInfo:
        return self.origin.info

    def pictures(self, split: str) -> Array:
        """uint8 (examples, height, width)"""
        return self.images[split].reshape(-1, *self.info.shape)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for split in SPLITS:
            np.save(folder / f"{split}_images.npy", self.images[split])
            np.save(folder / f"{split}_labels.npy", self.labels[split])
        files.write(folder, {"origin.json": files.to_json(self.origin.model_dump())})

    @classmethod
    def load(cls, folder: Path) -> Self:
        origin = Origin.model_validate_json((folder / "origin.json").read_bytes())
        images, labels = {}, {}
        for split in SPLITS:
            images[split] = np.asarray(np.load(folder / f"{split}_images.npy", mmap_mode="r"))
            labels[split] = np.load(folder / f"{split}_labels.npy")
        return cls(origin, images, labels)

    @classmethod
    def try_load(cls, folder: Path) -> Self | None:
        """The data set in this folder, if the download stage has left a whole one there."""
        try:
            return cls.load(folder)
        except (OSError, ValueError, EOFError):
            return None
