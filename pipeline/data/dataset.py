"""The one form that all data takes, and its files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from pipeline import files
from pipeline.files import Array
from pipeline.params import Data, Strict

SPLITS = ("train", "validation", "test")
SCORED = ("validation", "test")


class Split(Strict):
    count: int
    digest: str


class About(Strict):
    name: str
    digest: str  # of the images and labels, whatever form they came in
    source_digest: str  # of the files that `data.source` names
    shape: tuple[int, int]
    handwriting: bool
    classes: list[str]
    splits: dict[str, Split]


class Origin(Strict):
    about: About
    settings: Data
    code: dict[str, str]


@dataclass(frozen=True)
class Dataset:
    origin: Origin
    images: dict[str, Array]  # split: uint8 (examples, pixels)
    labels: dict[str, Array]  # split: int32 (examples,), indices into `about.classes`

    @property
    def about(self) -> About:
        return self.origin.about

    def pictures(self, split: str) -> Array:
        return self.images[split].reshape(-1, *self.about.shape)

    def blind(self) -> Self:
        """What training may see: everything but the test labels."""
        return replace(self, labels={s: self.labels[s] for s in ("train", "validation")})

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for split in SPLITS:
            np.save(folder / f"{split}_images.npy", self.images[split])
            np.save(folder / f"{split}_labels.npy", self.labels[split])
        files.write(folder, {"origin.json": files.to_json(self.origin.model_dump())})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            Origin.model_validate_json((folder / "origin.json").read_bytes()),
            {s: np.asarray(np.load(folder / f"{s}_images.npy", mmap_mode="r")) for s in SPLITS},
            {s: np.load(folder / f"{s}_labels.npy") for s in SPLITS},
        )

    @classmethod
    def at_hand(cls, folder: Path) -> Self | None:
        """The data set in this folder, if the download stage has left a whole one there."""
        try:
            return cls.load(folder)
        except (OSError, ValueError, EOFError):
            return None
