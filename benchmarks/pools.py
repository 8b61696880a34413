"""Real data sets, and pools of many real seeds, for the benchmarks of verdicts and of `verify`."""

import os
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.harness import mnist
from pipeline import params
from pipeline.data import sources
from pipeline.data.dataset import Dataset
from pipeline.training.output import TrainOutput
from pipeline.training.pools import LocalProcesses
from tests.helpers import forms
from tests.helpers.sandbox import REPOSITORY
from tests.helpers.training import SHIPPED, runner_for

DEBIAN_FASHION = "/usr/share/datasets/fashion-mnist"
MODELS = {
    **SHIPPED,
    "models/mlp.py": (REPOSITORY / "tests/fixtures/mlp.py").read_bytes(),
}


def fashion() -> Dataset:
    mirror = DEBIAN_FASHION if os.path.isdir(DEBIAN_FASHION) else ""
    with mock.patch.dict(os.environ, DIGITLAB_MIRROR=mirror):
        return sources.prepare(params.Data(source="datasets/fashion-mnist.yaml"), REPOSITORY)


def rare_eights(scratch: Path) -> Dataset:
    """Is this MNIST digit an 8? Half of the eights are left out, so 5% of the examples are."""
    data, arrays = mnist(), {}
    for split in ("train", "test"):
        is_eight = data.labels[split] == 8
        kept = ~is_eight | (np.arange(len(is_eight)) % 2 == 0)
        arrays[f"x_{split}"] = data.pictures(split)[kept]
        arrays[f"y_{split}"] = np.where(is_eight, "eight", "other")[kept]
    np.savez(scratch / "eights.npz", **arrays)
    return forms.prepare(scratch / "eights.npz")


def sample_of(data: Dataset, examples: int, scratch: Path) -> Dataset:
    path = scratch / f"{data.info.name}-{examples}.npz"
    np.savez(
        path, x_train=data.pictures("train")[:examples], y_train=data.labels["train"][:examples]
    )
    return forms.prepare(path)


def train(data: Dataset, settings: dict[str, object], **environment: str) -> list[TrainOutput]:
    """In a new process, which alone sees these environment variables."""
    recipe = params.Recipe.model_validate(params.nest(settings))
    with mock.patch.dict(os.environ, environment), closing(LocalProcesses()) as pool:
        return runner_for(data, MODELS, pool).train_and_score(recipe).outputs
