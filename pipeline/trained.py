"""What training produces, and its files. Reading them needs no TensorFlow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from pipeline import files
from pipeline.console import Problem
from pipeline.data.dataset import SCORED, About
from pipeline.files import Array
from pipeline.params import Strict


class Diverged(Problem):
    """The loss stopped being a number."""


class Training(Strict):
    params: dict[str, Any]
    data: About
    environment: dict[str, str]
    code: dict[str, str]
    model_sha256: str
    weights: dict[int, str]  # seed: digest of its weights


@dataclass(frozen=True)
class Trained:
    record: Training
    logits: dict[str, Array]  # split: float32 (seeds, examples, classes)
    curves: Array  # (seeds, points, 4): step, train loss, validation loss, validation accuracy
    kernel: Array  # the kept model's first layer

    def save(self, folder: Path) -> None:
        arrays = {**self.logits, "curves": self.curves, "kernel": self.kernel}
        content = {f"{name}.npy": files.to_npy(array) for name, array in arrays.items()}
        files.write(folder, {**content, "training.json": files.to_json(self.record.model_dump())})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            Training.model_validate_json((folder / "training.json").read_bytes()),
            {split: np.load(folder / f"{split}.npy", mmap_mode="r") for split in SCORED},
            np.load(folder / "curves.npy"),
            np.load(folder / "kernel.npy"),
        )


def log_softmax(logits: Array) -> Array:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    logs: Array = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return logs


def loss_and_accuracy(logits: Array, labels: Array) -> tuple[float, float]:
    loss = -log_softmax(logits)[np.arange(len(labels)), labels].mean()
    return float(loss), float((logits.argmax(axis=1) == labels).mean())
