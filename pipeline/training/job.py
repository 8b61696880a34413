"""What a trainer is asked to train. It can be sent to another process or machine."""

from dataclasses import dataclass

from pipeline.files import Files
from pipeline.params import Recipe
from pipeline.training.resources import ModelSize


@dataclass(frozen=True)
class Network:
    """What a trainer learns from building a model, before it trains any seed."""

    digest: str
    size: ModelSize
    environment: dict[str, str]  # of the trainer's machine
    is_on_gpu: bool
    calls_python: bool  # the digest cannot see what that code does


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    models: Files  # the files of models/ that the model uses
    network: Network
