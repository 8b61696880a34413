"""The tasks that a pool runs. Each process keeps one Trainer, and so its traces, between tasks."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pipeline.data.dataset import Dataset, DatasetInfo
from pipeline.errors import Problem
from pipeline.files import Array, Files
from pipeline.params import Recipe
from pipeline.training import startup
from pipeline.training.job import Job, Network
from pipeline.training.output import TrainOutput

if TYPE_CHECKING:
    from pipeline.training.trainer import Trainer


class SavedDataset(NamedTuple):
    """A local process maps the data set's files, so it is sent only their folder."""

    folder: Path
    info: DatasetInfo


Data = Dataset | SavedDataset

_trainer: "Trainer | None" = None


def inspect(data: Data, recipe: Recipe, models: Files) -> Network:
    return trainer_for(data, recipe).inspect(recipe, models)


def train_seeds(data: Data, job: Job, seeds: list[int]) -> list[TrainOutput]:
    return list(trainer_for(data, job.recipe).train_seeds(job, seeds))


def save_model(data: Data, job: Job, output: TrainOutput) -> tuple[Files, Array]:
    return trainer_for(data, job.recipe).save_model(job, output)


def trainer_for(data: Data, recipe: Recipe) -> "Trainer":
    global _trainer
    place = startup.load_tensorflow(recipe.train.threads, recipe.train.device)
    from pipeline.training.trainer import Trainer

    if _trainer is None or _trainer.dataset.info != data.info:
        _trainer = Trainer(_load(data), place)
    return _trainer


def _load(data: Data) -> Dataset:
    if isinstance(data, Dataset):
        return data
    dataset = Dataset.try_load(data.folder)
    if dataset is None or dataset.info != data.info:
        raise Problem(f"{data.folder} changed while this command ran. Run the command again.")
    return dataset
