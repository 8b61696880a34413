"""Train in the test's own process, which is quicker than through DVC."""

import textwrap
from contextlib import closing

from pipeline import files
from pipeline.cache import Cache
from pipeline.params import Model, Recipe, Train
from pipeline.training import model_code
from pipeline.training.trainer import Trainer
from tests.helpers.sandbox import REPOSITORY

SHIPPED = files.read(REPOSITORY, "models")
IMPORTS = "import keras, numpy as np, tensorflow as tf\nfrom keras import layers\n"


def recipe(name="softmax", arguments=None, **train):
    train = {"steps": 30, "seeds": 1, "device": "cpu"} | train
    return Recipe(model=Model(name=name, **arguments or {}), train=Train(**train))


def own_model(source):
    """A models/ folder with this as own.py. Its own lines start at line 3."""
    return {"models/own.py": (IMPORTS + textwrap.dedent(source).lstrip("\n")).encode()}


def stack(*layers):
    """The source of a Sequential model with these layers before its softmax."""
    head = ["layers.Flatten()", "layers.Dense(classes, activation='softmax')"]
    body = ", ".join(["keras.Input(shape)", *layers, *head])
    return f"def build(shape, classes):\n    return keras.Sequential([{body}])\n"


def train(dataset, models, wanted):
    with closing(Trainer(dataset, models)) as trainer:
        return trainer.train(wanted)


def loops(trainer):
    return [loop for _, loop in trainer._loops.values()]


def trace_only(trainer, wanted):
    """The Loop that would train this recipe's first seed."""
    with model_code.importable(trainer._models) as code:
        return trainer._start_seed(trainer._make_job(wanted, code, Cache()), seed=0, lane=0)
