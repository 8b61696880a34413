"""Train every seed of a recipe. Stages, sweeps and clusters all come through `Trainer.train`."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline import files, project, provenance
from pipeline.console import Problem, progress
from pipeline.data.dataset import SCORED, About, Dataset
from pipeline.files import Array, Files
from pipeline.model import export, networks, schedule
from pipeline.model.loop import Loop, Rows
from pipeline.model.runtime import LANES, choose_device, describe, in_batches, keras, tf
from pipeline.params import Recipe, Train, flatten
from pipeline.trained import Diverged, Trained, Training, loss_and_accuracy

CURVE_POINTS = 10
CURVE_EXAMPLES = 1000  # of the validation split, whose order is random
CALL_SECONDS = 0.3  # training can stop only between calls into TensorFlow


@dataclass(frozen=True)
class Fitted:
    """One seed's outcome."""

    weights: list[Array]
    curve: Array
    logits: dict[str, Array]


def build(name: str, about: About, seed: int) -> Any:
    """A fresh network, from rows of pixels (0 to 255) to probabilities."""
    # Keras draws each layer's seed from here. Its `set_random_seed` would also empty
    # TensorFlow's caches, under the seeds that are running.
    random.seed(seed)
    layers = getattr(networks, name)(about.shape, len(about.classes))
    layers.insert(0, keras.layers.Rescaling(1 / 255))
    head = layers[-1]
    if not isinstance(head, keras.layers.Dense) or head.activation is not keras.activations.softmax:
        raise Problem(f"The network {name} should end in Dense(classes, activation='softmax').")
    for position, layer in enumerate(layers):  # Keras's own names count all earlier models
        layer.name = f"{type(layer).__name__.lower()}_{position}"
    return keras.Sequential([keras.Input((about.shape[0] * about.shape[1],)), *layers])


def fit(loop: Loop, data: Dataset, train: Train, seed: int, tick: Callable[[int], None]) -> Fitted:
    """Run one seed's steps, in calls whose length leaves no trace in the result."""

    def check(values: Array) -> Array:
        if not np.isfinite(values).all():
            raise Diverged(
                f"Training diverged: the loss of seed {seed} became NaN or infinite. "
                f"Lower train.learning_rate from {train.learning_rate:g}."
            )
        return values

    def predict(rows: Array) -> Array:
        tick(0)
        return check(loop.predict(tf.constant(rows)).numpy())

    batches = schedule.Batches(len(data.labels["train"]), train.batch_size, seed)
    rates, losses = schedule.rates(train), np.empty(train.steps)
    images, labels = (part["validation"][:CURVE_EXAMPLES] for part in (data.images, data.labels))
    marks = np.unique(np.linspace(0, train.steps, CURVE_POINTS + 1).round().astype(int)).tolist()
    curve, step, stride = [], 0, 1
    for first, last in zip(marks, marks[1:], strict=False):
        while step < last:
            end, started = min(step + stride, last), time.monotonic()
            inputs = map(tf.constant, (batches.take(end - step), rates[step:end]))
            losses[step:end] = check(loop.advance(*inputs).numpy())
            pace = (time.monotonic() - started) / (end - step)
            tick(end - step)
            step, stride = end, max(1, int(CALL_SECONDS / max(pace, 1e-5)))
        scores = loss_and_accuracy(in_batches(predict, images), labels)
        curve.append((last, losses[first:last].mean(), *scores))
    logits = {split: in_batches(predict, data.images[split]) for split in SCORED}
    return Fitted(loop.model.get_weights(), np.array(curve), logits)


class Trainer:
    """Trains recipes on one data set, and keeps each traced loop for the next recipe."""

    def __init__(self, dataset: Dataset, code: dict[str, str]) -> None:
        self.data, self.code = dataset.blind(), code
        self.rows: dict[str, Rows] = {}  # by device
        self.loops: dict[tuple[str, str, str, int], Loop] = {}

    def train(self, recipe: Recipe) -> tuple[Trained, Files]:
        """Each seed's predictions, and the first seed's model as the files of its folder."""
        train, about = recipe.train, self.data.about
        device = choose_device(train.device)
        shapes = {s: (train.seeds, about.splits[s].count, len(about.classes)) for s in SCORED}
        logits = {split: np.empty(shape, np.float32) for split, shape in shapes.items()}
        curves, digests = [], {}
        for position, fitted in enumerate(self._fit_seeds(recipe, device)):
            curves.append(fitted.curve)
            digests[train.seed + position] = files.sha256(b"".join(map(bytes, fitted.weights)))
            for split in SCORED:
                logits[split][position] = fitted.logits[split]
            if not position:
                kept = fitted.weights
        with tf.device(device):
            network = build(recipe.model.name, about, train.seed)
            network.set_weights(kept)
            model = export.model_folder(network, about, self.data.images["train"][:1])
        record = Training(
            params=recipe.flat() | flatten({"data": self.data.origin.settings.model_dump()}),
            data=about,
            environment={"device": describe(device), **provenance.environment()},
            code=self.code | self.data.origin.code,
            model_sha256=files.sha256(model[project.KERAS_FILE]),
            weights=digests,
        )
        return Trained(record, logits, np.array(curves), kept[0]), model

    def _fit_seeds(self, recipe: Recipe, device: str) -> Iterator[Fitted]:
        """The seeds in order. One cannot fill the cores, so a few run side by side in lanes."""
        train, stopped = recipe.train, threading.Event()
        lanes = LANES if "CPU" in device else 1

        def tick(steps: int) -> None:
            if stopped.is_set():
                raise CancelledError
            advance(steps)

        def work(loop: Loop, seed: int) -> Fitted:
            with tf.device(device):
                return fit(loop, self.data, train, seed, tick)

        with (
            progress("train", train.steps * train.seeds, " steps") as advance,
            ThreadPoolExecutor(lanes) as pool,
        ):
            try:
                for start in range(0, train.seeds, lanes):
                    running = [
                        pool.submit(work, self._fresh_loop(recipe, seed, device, lane), seed)
                        for lane, seed in enumerate(train.seed_list[start : start + lanes])
                    ]
                    yield from (future.result() for future in running)
            except tf.errors.ResourceExhaustedError as error:
                raise Problem("Training ran out of memory. Lower train.batch_size.") from error
            finally:
                stopped.set()

    def _fresh_loop(self, recipe: Recipe, seed: int, device: str, lane: int) -> Loop:
        name, optimizer = recipe.model.name, recipe.train.optimizer
        with tf.device(device):
            fresh = build(name, self.data.about, seed)
            if device not in self.rows:
                self.rows[device] = Rows(self.data.images["train"])
            if (key := (name, optimizer, device, lane)) not in self.loops:
                self.loops[key] = Loop(
                    fresh, optimizer, self.rows[device], self.data.labels["train"]
                )
            self.loops[key].reset(fresh, recipe.train)
        return self.loops[key]
