"""Train every seed of a recipe. Stages, sweeps and clusters all come through `Trainer.train`."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline import files, project, provenance
from pipeline.console import Problem, progress
from pipeline.data.dataset import SCORED, About, Dataset
from pipeline.files import Array, Files
from pipeline.model import export, networks, schedule
from pipeline.model.loop import Loop
from pipeline.model.runtime import choose_device, describe, in_batches, keras, tf
from pipeline.params import Recipe, Train, flatten
from pipeline.trained import Diverged, Trained, Training, loss_and_accuracy

CURVE_POINTS = 10
CURVE_EXAMPLES = 1000  # of the validation split, whose order is random
CALL_SECONDS = 0.3  # Python sees Ctrl-C only between calls into TensorFlow


def build(name: str, about: About, seed: int) -> Any:
    """A fresh network, from rows of pixels (0 to 255) to probabilities."""
    keras.utils.set_random_seed(seed)
    layers = getattr(networks, name)(about.shape, len(about.classes))
    layers.insert(0, keras.layers.Rescaling(1 / 255))
    if not isinstance(layers[-1], keras.layers.Dense):
        raise Problem(f"The network {name} should end in Dense(classes, activation='softmax').")
    for position, layer in enumerate(layers):  # Keras's own names count all earlier models
        layer.name = f"{type(layer).__name__.lower()}_{position}"
    return keras.Sequential([keras.Input((about.shape[0] * about.shape[1],)), *layers])


class Trainer:
    """Trains recipes on one data set, and keeps each traced loop for the next recipe."""

    def __init__(self, dataset: Dataset, code: dict[str, str]) -> None:
        self.data, self.code = dataset.blind(), code
        self.loops: dict[tuple[str, str, str], Loop] = {}

    def train(self, recipe: Recipe) -> tuple[Trained, Files]:
        """Each seed's predictions, and the first seed's model as the files of its folder."""
        train, about = recipe.train, self.data.about
        device = choose_device(train.device)
        shapes = {s: (train.seeds, about.splits[s].count, len(about.classes)) for s in SCORED}
        logits = {split: np.empty(shape, np.float32) for split, shape in shapes.items()}
        curves, weights = [], {}
        with tf.device(device), progress("train", train.steps * train.seeds, " steps") as advance:
            for position, seed in enumerate(train.seed_list):
                loop = self._fresh_loop(recipe, seed, device)
                curves.append(self._fit(loop, train, seed, advance))
                for split in SCORED:
                    logits[split][position] = in_batches(loop.predict, self.data.images[split])
                    _check_finite(logits[split][position], train, seed, train.steps)
                arrays = loop.model.get_weights()
                weights[seed] = files.sha256(b"".join(array.tobytes() for array in arrays))
                if seed == train.seed:
                    kept = arrays
            network = build(recipe.model.name, about, train.seed)
            network.set_weights(kept)
            model = export.model_folder(network, about, self.data.images["train"][:1])
        record = Training(
            params=recipe.flat() | flatten({"data": self.data.origin.settings.model_dump()}),
            data=about,
            environment={"device": describe(device), **provenance.environment()},
            code=self.code | self.data.origin.code,
            model_sha256=files.sha256(model[project.KERAS_FILE]),
            weights=weights,
        )
        return Trained(record, logits, np.array(curves), kept[0]), model

    def _fresh_loop(self, recipe: Recipe, seed: int, device: str) -> Loop:
        name, optimizer = recipe.model.name, recipe.train.optimizer
        fresh = build(name, self.data.about, seed)
        if (key := (name, optimizer, device)) not in self.loops:
            examples = self.data.images["train"], self.data.labels["train"]
            self.loops[key] = Loop(fresh, optimizer, *examples)
        self.loops[key].reset(fresh, recipe.train)
        return self.loops[key]

    def _fit(self, loop: Loop, train: Train, seed: int, advance: Callable[[int], object]) -> Array:
        """Run all the steps, in calls whose length leaves no trace in the result."""
        batches = schedule.Batches(len(self.data.labels["train"]), train.batch_size, seed)
        rates, losses = schedule.rates(train), np.empty(train.steps)
        images = self.data.images["validation"][:CURVE_EXAMPLES]
        labels = self.data.labels["validation"][:CURVE_EXAMPLES]
        marks = np.unique(np.linspace(0, train.steps, CURVE_POINTS + 1).round().astype(int))
        curve, step, stride = [], 0, 1
        for first, last in zip(marks, marks[1:], strict=False):
            while step < last:
                end, started = min(step + stride, last), time.monotonic()
                try:
                    losses[step:end] = loop.advance(batches.take(end - step), rates[step:end])
                except tf.errors.ResourceExhaustedError as error:
                    raise Problem("Training ran out of memory. Lower train.batch_size.") from error
                _check_finite(losses[step:end], train, seed, end)
                pace = (time.monotonic() - started) / (end - step)
                advance(int(end - step))
                step, stride = end, max(1, int(CALL_SECONDS / max(pace, 1e-5)))
            logits = in_batches(loop.predict, images)
            _check_finite(logits, train, seed, step)
            curve.append((last, losses[first:last].mean(), *loss_and_accuracy(logits, labels)))
        return np.array(curve)


def _check_finite(values: Array, train: Train, seed: int, step: int) -> None:
    if not np.isfinite(values).all():
        raise Diverged(
            f"Training diverged: the loss of seed {seed} became NaN or infinite by step {step}. "
            f"Lower train.learning_rate from {train.learning_rate:g}."
        )
