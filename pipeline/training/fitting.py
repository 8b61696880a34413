"""Run one seed's steps through a Loop, and classify the scored splits with what it learned."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from pipeline.data.dataset import Dataset
from pipeline.errors import Diverged
from pipeline.files import Array
from pipeline.params import Train
from pipeline.training import schedule
from pipeline.training.loop import Loop
from pipeline.training.output import CURVE_EXAMPLES, CURVE_POINT

CURVE_POINTS = 10
FIRST_STEPS = 3  # whose losses are recorded
SECONDS_A_CALL = 0.3  # training can stop only between calls into TensorFlow
VALUES_A_BATCH = 400_000  # pixels in or scores out, when classifying


@dataclass(frozen=True)
class Fitting:
    """One seed on its way through training."""

    loop: Loop
    train: Train
    seed: int
    on_steps: Callable[[int], None]  # told of each stretch of steps. It raises to stop them

    def fit(self, words: Any, labels: Any, dataset: Dataset) -> tuple[Array, list[float]]:
        """Train on these packed examples. Returns the learning curve, and the first losses."""
        batches = schedule.Batches(len(labels), self.train.batch_size, self.seed)
        rates = schedule.learning_rates(self.train)
        losses = np.empty(self.train.steps)
        curve_images = dataset.images["validation"][:CURVE_EXAMPLES]
        curve_labels = dataset.labels["validation"][:CURVE_EXAMPLES]

        curve = []
        steps_a_call = 1  # follows the clock, and leaves no trace in the result
        for first, last in _curve_stretches(self.train.steps):
            step = first
            while step < last:
                count = min(steps_a_call, last - step)
                steps = slice(step, step + count)
                started = time.monotonic()
                inputs = tf.constant(batches.take(count)), tf.constant(rates[steps])
                losses[steps] = self._finite(self.loop.run_steps(words, labels, *inputs))
                seconds_a_step = max((time.monotonic() - started) / count, 1e-5)
                steps_a_call = max(1, int(SECONDS_A_CALL / seconds_a_step))
                step += count
                self.on_steps(count)
            predicted, _, loss = self.classify(curve_images, curve_labels)
            curve.append(
                (last, losses[first:last].mean(), loss, np.mean(predicted == curve_labels))
            )
        return np.array(curve, CURVE_POINT), losses[:FIRST_STEPS].round(6).tolist()

    def classify(self, images: Array, labels: Array) -> tuple[Array, Array, float]:
        """Each image's likeliest class, that class's probability, and the mean loss."""
        predicted = np.empty(len(images), np.int16)
        confidence = np.empty(len(images), np.float32)
        losses = np.empty(len(images))
        info = self.loop.info
        for batch in batch_slices(len(images), max(info.row_length, len(info.classes))):
            self.on_steps(0)
            logits = self._finite(self.loop.predict(tf.constant(images[batch])))
            log_probabilities = log_softmax(logits)
            predicted[batch] = logits.argmax(axis=1)
            confidence[batch] = np.exp(log_probabilities.max(axis=1))
            losses[batch] = -log_probabilities[np.arange(len(logits)), labels[batch]]
        return predicted, confidence, float(losses.mean())

    def _finite(self, tensor: Any) -> Array:
        values: Array = tensor.numpy()
        if not np.isfinite(values).all():
            raise Diverged(
                f"Training diverged: the loss of seed {self.seed} became NaN or infinite. "
                f"Lower train.learning_rate from {self.train.learning_rate:g}."
            )
        return values


def batch_slices(examples: int, values_an_example: int) -> Iterator[slice]:
    """The batch size follows the data alone, because it can move the last bit."""
    size = max(1, VALUES_A_BATCH // values_an_example)
    for start in range(0, examples, size):
        yield slice(start, start + size)


def log_softmax(logits: Array) -> Array:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def _curve_stretches(steps: int) -> Iterator[tuple[int, int]]:
    """The steps between one point of the curve and the next."""
    marks = np.unique(np.linspace(0, steps, CURVE_POINTS + 1).round().astype(int))
    return itertools.pairwise(marks.tolist())
