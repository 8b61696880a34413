"""Train in the test's own process, which is quicker than through DVC."""

import textwrap
from types import SimpleNamespace

from pipeline import files
from pipeline.params import Model, Recipe, Train
from pipeline.results.runner import Runner
from pipeline.training import model_code, worker
from pipeline.training.job import Job
from pipeline.training.pools import Pool
from tests.helpers.sandbox import REPOSITORY

SHIPPED = files.read(REPOSITORY, "models")
IMPORTS = "import keras, numpy as np, tensorflow as tf\nfrom keras import layers\n"


def recipe(name="softmax", arguments=None, **train):
    train = {"steps": 30, "seeds": 1, "device": "cpu"} | train
    return Recipe(model=Model(name=name, **arguments or {}), train=Train(**train))


def own_model(source):
    """Return a models/ folder with this as own.py. Its own lines start at line 3."""
    return {"models/own.py": (IMPORTS + textwrap.dedent(source).lstrip("\n")).encode()}


def stack(*layers):
    """Return the source of a Sequential model with these layers before its softmax."""
    head = ["layers.Flatten()", "layers.Dense(classes, activation='softmax')"]
    body = ", ".join(["keras.Input(shape)", *layers, *head])
    return f"def build(shape, classes):\n    return keras.Sequential([{body}])\n"


def runner_for(dataset, models, pool=None):
    with files.scratch_copy(models) as root:
        return Runner(root, dataset, pool or Pool())


def train(dataset, models, wanted, pool=None):
    """Train with no traces from earlier tests, and return each seed's output."""
    worker._trainer = None
    return train_again(dataset, models, wanted, pool)


def train_again(dataset, models, wanted, pool=None):
    """Train with the traces of the last training, as `watch` and `sweep` do."""
    if worker._trainer and worker._trainer.dataset is not dataset:
        worker._trainer = None  # some tests change a data set's labels, and not its digest
    trained = runner_for(dataset, models, pool).train_and_score(wanted)
    outputs = [SimpleNamespace(**vars(output)) for output in trained.outputs]
    outputs[0].model = trained.model
    return outputs


def loops():
    """Return the Loops that the last training used."""
    return [loop for _, loop in worker._trainer._loops.values()]


def trace_only(dataset, models, wanted):
    """Return the Loop that would train this recipe's first seed."""
    worker._trainer = None
    trainer = worker.trainer_for(dataset, wanted)
    job = Job(wanted, models, trainer.inspect(wanted, models))
    with model_code.importable(models) as code:
        return trainer._start_seed(job, code, seed=0, slot=0)


def bits(outputs):
    return [(o.weights_sha256, o.losses, o.curve.tolist(), o.first_losses) for o in outputs]
