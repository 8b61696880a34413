"""The update step, and the loop around it, traced as one graph."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pipeline.data.dataset import DatasetInfo
from pipeline.files import Array
from pipeline.params import Recipe, Train
from pipeline.training import augmentation, device, fused_norm, graphs, network

BYTES_PER_WORD = 8
ALIGNMENT = 64  # a tensor's address must be a multiple of this many bytes


class Loop:
    """One model, its optimizer and their traced functions.

    The data, the seed and the learning rate are inputs of the trace and not constants in it,
    so one trace can serve many seeds and many trials.
    """

    def __init__(
        self, model: Any, recipe: Recipe, info: DatasetInfo, feature_shape: tuple[int, ...] | None
    ) -> None:
        """With a `feature_shape`, the rows hold features and not pixels."""
        self.model = model
        fused_norm.use_in(model)
        self._feature_shape = feature_shape
        self._augment = recipe.train.augment
        self._file = recipe.model.file
        self.info = info
        self._smoothing = tf.Variable(0.0, trainable=False)
        self._class_weights = tf.Variable(tf.ones(len(info.classes)), trainable=False)
        self._optimizer = self._make_optimizer(recipe.train)
        self._optimizer.build(model.trainable_weights)
        self._optimizer_start = [tf.identity(variable) for variable in self._optimizer.variables]

        self._rows = tf.TensorSpec([None, info.row_length], tf.uint8)
        if feature_shape:
            self._rows = tf.TensorSpec([None, math.prod(feature_shape)], tf.float32)
        self.predict = graphs.trace(lambda rows: self._logits(self._inputs(rows)), self._rows)
        self.run_steps = graphs.trace(
            self._run_steps,
            tf.TensorSpec([None, None], tf.int64),
            tf.TensorSpec([None], tf.int64),
            tf.TensorSpec([None, None], tf.int32),
            tf.TensorSpec([None], tf.float32),
            tf.TensorSpec([2], tf.int64),
        )

    def _inputs(self, rows: Any) -> Any:
        if self._feature_shape:
            return tf.reshape(rows, (-1, *self._feature_shape))
        return to_images(rows, self.info)

    def _logits(self, inputs: Any, training: bool = False) -> Any:
        return network.logits_behind(self.model(inputs, training=training), self._file)

    def _step(self, inputs: Any, labels: Any, rate: Any) -> Any:
        """Make one update on one batch, as `model.fit` does, and return the loss."""
        classes = len(self.info.classes)
        smoothing = self._smoothing.read_value()
        targets = tf.one_hot(labels, classes) * (1 - smoothing) + smoothing / classes
        example_weights = tf.gather(self._class_weights.read_value(), labels)

        with tf.GradientTape() as tape:
            logits = self._logits(inputs, training=True)
            losses = keras.losses.categorical_crossentropy(targets, logits, from_logits=True)
            loss = tf.reduce_mean(losses * example_weights)
            for penalty in self.model.losses:  # regularisers, and `add_loss`
                loss += tf.reduce_sum(tf.cast(penalty, tf.float32))
            scaled_loss = self._optimizer.scale_loss(loss)

        weights = self.model.trainable_weights
        self._optimizer.learning_rate.assign(rate)
        self._optimizer.apply(tape.gradient(scaled_loss, weights), weights)
        return loss

    def _run_steps(self, words: Any, labels: Any, batches: Any, rates: Any, start: Any) -> Any:
        """Take one step for each row of example numbers in `batches`, and return the losses.

        `start` holds the seed, and the number of the first of these steps.
        """

        def run_step(step: Any) -> Any:
            batch = batches[step]
            inputs = self._inputs(unpack(tf.gather(words, batch), self._rows))
            targets = tf.gather(labels, batch)
            seed_and_step = start + tf.cast(tf.stack([0, step]), tf.int64)
            inputs = augmentation.augment(self._augment, inputs, targets, self.info, seed_and_step)
            return self._step(inputs, targets, rates[step])

        return graphs.repeat(run_step, tf.size(rates), shape=())

    def restart_from(self, variables: Array, smoothing: float, class_weights: Array) -> None:
        """Take a new model's weights and random state, and these settings."""
        network.assign_variables(self.model, variables)
        for variable, start in zip(self._optimizer.variables, self._optimizer_start, strict=True):
            variable.assign(start)
        self._class_weights.assign(class_weights)
        self._smoothing.assign(smoothing)

    def _make_optimizer(self, train: Train) -> Any:
        if train.optimizer == "sgd":
            optimizer = keras.optimizers.SGD(momentum=train.momentum)
        elif train.optimizer == "adamw":
            optimizer = keras.optimizers.AdamW(weight_decay=train.weight_decay)
        else:
            optimizer = keras.optimizers.Adam()
        if self.model.dtype_policy.name == "mixed_float16":
            return keras.optimizers.LossScaleOptimizer(optimizer)
        return optimizer


def to_images(rows: Any, info: DatasetInfo) -> Any:
    """Turn rows of bytes into images whose pixels run from 0 to 1."""
    return tf.reshape(tf.cast(rows, tf.float32), (-1, *info.shape)) * (1 / 255)


def pack(rows: Array) -> Array:
    """View the rows as int64 words, because a GPU cannot gather bytes."""
    padding = -rows.shape[1] % (BYTES_PER_WORD // rows.itemsize)
    if padding:
        rows = np.pad(rows, ((0, 0), (0, padding)))
    return rows.view(np.int64)


def to_tensor(words: Array, place: str) -> Any:
    """On the CPU, share the array's memory where possible, which saves a copy of the data."""
    if place == device.CPU and words.flags.writeable and words.ctypes.data % ALIGNMENT == 0:
        return tf.experimental.dlpack.from_dlpack(words.__dlpack__())
    return tf.constant(words)


def unpack(words: Any, rows: Any) -> Any:
    """Undo `pack`. `rows` is the TensorSpec of the original rows."""
    width = rows.shape[1]
    padded_width = width + -width % (BYTES_PER_WORD // rows.dtype.size)
    return tf.reshape(tf.bitcast(words, rows.dtype), (-1, padded_width))[:, :width]
