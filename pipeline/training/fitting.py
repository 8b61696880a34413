"""Run one seed's steps through a Loop, and classify the scored splits with what it learned."""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from pipeline import files
from pipeline.errors import Diverged
from pipeline.files import Array
from pipeline.params import Train
from pipeline.training import network, schedule
from pipeline.training.loop import Loop
from pipeline.training.output import CURVE_EXAMPLES, CURVE_POINT, TrainOutput
from pipeline.training.threads import OnProgress

FIRST_STEPS = 3  # the result records the losses of this many steps
SECONDS_PER_CALL = 0.3  # training can stop only between calls into TensorFlow
VALUES_PER_BATCH = 400_000  # pixels in or scores out, when classifying


@dataclass(frozen=True)
class ModelInputs:
    """The examples as the model takes them."""

    inputs: dict[str, Array]  # by split: pixels, or features
    labels: dict[str, Array]
    train_words: Any  # this and `train_labels` are tensors on the device
    train_labels: Any


@dataclass(frozen=True)
class Fitting:
    loop: Loop
    rows: ModelInputs
    train: Train
    seed: int
    on_steps: OnProgress

    def run(self, environment: dict[str, str]) -> TrainOutput:
        curve, first_losses = self._fit()
        predicted, confidence, losses = {}, {}, {}
        for split in ("test", "validation"):
            scores = self._classify(self.rows.inputs[split], self.rows.labels[split])
            predicted[split], confidence[split], losses[split] = scores
        weights = b"".join(weight.tobytes() for weight in self.loop.model.get_weights())
        return TrainOutput(
            seed=self.seed,
            environment=environment,
            weights_sha256=files.sha256(weights),
            curve=curve,
            first_losses=first_losses,
            losses=losses,
            predicted=predicted,
            test_confidence=confidence["test"],
            variables=network.read_variables(self.loop.model),
        )

    def _fit(self) -> tuple[Array, list[float]]:
        """Train, and return the learning curve, with one point per check, and the first losses."""
        patience = self.train.patience
        checked = slice(None if patience else CURVE_EXAMPLES)
        rows = self.rows.inputs["validation"][checked]
        labels = self.rows.labels["validation"][checked]

        curve, first_losses = [], []
        best_loss, best_variables, checks_since_best = math.inf, None, 0
        for step, losses in self._steps_between_checks():
            first_losses += losses[:FIRST_STEPS].round(6).tolist()
            predicted, _, loss = self._classify(rows, labels)
            curve.append((step, losses.mean(), loss, np.mean(predicted == labels)))
            if not patience:
                continue
            checks_since_best += 1
            if loss < best_loss:
                best_loss, best_variables = loss, network.read_variables(self.loop.model)
                checks_since_best = 0
            if checks_since_best == patience:
                self.on_steps(self.train.steps - step)
                break

        if best_variables is not None:
            network.assign_variables(self.loop.model, best_variables)
        return np.array(curve, CURVE_POINT), first_losses[:FIRST_STEPS]

    def _steps_between_checks(self) -> Iterator[tuple[int, Array]]:
        """Train up to each check, and yield its step and the losses since the previous check."""
        rows, count = self.rows, len(self.rows.labels["train"])
        batches = schedule.Batches(count, self.train.batch_size, self.seed)
        rates = schedule.learning_rates(self.train)
        steps_per_call = 1  # this depends on the clock, but never changes the result
        for first, last in itertools.pairwise([0, *schedule.checks(self.train, count)]):
            losses, step = [], first
            while step < last:
                steps = min(steps_per_call, last - step)
                started = time.monotonic()
                inputs = (
                    tf.constant(batches.take(steps)),
                    tf.constant(rates[step : step + steps]),
                    tf.constant([self.seed, step], tf.int64),
                )
                new_losses = self.loop.run_steps(rows.train_words, rows.train_labels, *inputs)
                losses.append(self._require_finite(new_losses))
                seconds_per_step = max((time.monotonic() - started) / steps, 1e-5)
                steps_per_call = max(1, int(SECONDS_PER_CALL / seconds_per_step))
                step += steps
                self.on_steps(steps)
            yield last, np.concatenate(losses, dtype=np.float64)

    def _classify(self, images: Array, labels: Array) -> tuple[Array, Array, float]:
        """Return each image's likeliest class, that class's probability, and the mean loss."""
        predicted = np.empty(len(images), np.int16)
        confidence = np.empty(len(images), np.float32)
        losses = np.empty(len(images))
        classes = len(self.loop.info.classes)
        for batch in batch_slices(len(images), max(images.shape[1], classes)):
            self.on_steps(0)
            logits = self._require_finite(self.loop.predict(tf.constant(images[batch])))
            log_probabilities = log_softmax(logits)
            predicted[batch] = logits.argmax(axis=1)
            confidence[batch] = np.exp(log_probabilities.max(axis=1))
            losses[batch] = -log_probabilities[np.arange(len(logits)), labels[batch]]
        return predicted, confidence, float(losses.mean())

    def _require_finite(self, tensor: Any) -> Array:
        values: Array = tensor.numpy()
        if not np.isfinite(values).all():
            raise Diverged(
                f"Training diverged: the loss of seed {self.seed} became NaN or infinite. "
                f"Lower train.learning_rate from {self.train.learning_rate:g}."
            )
        return values


def batch_slices(examples: int, values_per_example: int) -> Iterator[slice]:
    """Yield batches whose size depends only on the data, because it can change the last bit."""
    size = max(1, VALUES_PER_BATCH // values_per_example)
    for start in range(0, examples, size):
        yield slice(start, start + size)


def log_softmax(logits: Array) -> Array:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))
