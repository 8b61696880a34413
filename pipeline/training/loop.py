"""The update step, and the loop around it, traced as one graph."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pipeline.data.dataset import DatasetInfo
from pipeline.files import Array
from pipeline.params import Recipe, Train
from pipeline.training import augmentation, device, fused_norm, network

BYTES_IN_A_WORD = 8
ALIGNMENT = 64  # bytes, that TensorFlow needs of a tensor's address


class Loop:
    """One model, its optimizer and their traced functions.

    The data, the seed and the numeric settings are inputs of the trace and not constants in it,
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
        self._smoothing = _Setting()
        self._momentum = _Setting()
        self._weight_decay = _Setting()
        self._class_weights = tf.Variable(tf.ones(len(info.classes)), trainable=False)
        self._optimizer = self._make_optimizer(recipe.train.optimizer)
        self._optimizer.build(model.trainable_weights)
        self._optimizer_start = [tf.identity(variable) for variable in self._optimizer.variables]

        self._rows = tf.TensorSpec([None, info.row_length], tf.uint8)
        if feature_shape:
            self._rows = tf.TensorSpec([None, math.prod(feature_shape)], tf.float32)
        self.predict = trace(lambda rows: self._logits(self._inputs(rows)), self._rows)
        self.run_steps = trace(
            self._run_steps,
            tf.TensorSpec([None, None], tf.int64),
            tf.TensorSpec([None], tf.int32),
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
        """One update on one batch, as `model.fit` makes it. Returns the loss."""
        classes = len(self.info.classes)
        smoothing = tf.convert_to_tensor(self._smoothing)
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
        """One step for each row of example numbers in `batches`. Returns their losses.

        `start` holds the seed, and the number of the first of these steps.
        """
        steps = tf.size(rates)

        def run_step(step: Any, losses: Any) -> tuple[Any, Any]:
            batch = batches[step]
            inputs = self._inputs(unpack(tf.gather(words, batch), self._rows))
            targets = tf.gather(labels, batch)
            seed_and_step = start + tf.cast(tf.stack([0, step]), tf.int64)
            inputs = augmentation.augment(self._augment, inputs, targets, self.info, seed_and_step)
            loss = self._step(inputs, targets, rates[step])
            return step + 1, losses.write(step, loss)

        _, losses = tf.while_loop(
            lambda step, _: step < steps,
            run_step,
            (0, tf.TensorArray(tf.float32, steps, element_shape=())),
            parallel_iterations=1,
        )
        return losses.stack()

    def restart_from(self, fresh_model: Any, train: Train, class_weights: Array) -> None:
        """Take a fresh model's weights and random state, and these settings."""
        for variable, fresh in zip(self.model.variables, fresh_model.variables, strict=True):
            variable.assign(fresh)
        for variable, start in zip(self._optimizer.variables, self._optimizer_start, strict=True):
            variable.assign(start)
        self._class_weights.assign(class_weights)
        self._smoothing.assign(train.label_smoothing)
        self._momentum.assign(train.momentum)
        self._weight_decay.assign(train.weight_decay)

    def _make_optimizer(self, name: str) -> Any:
        if name == "sgd":
            optimizer = keras.optimizers.SGD()
            optimizer.momentum = self._momentum
        elif name == "adamw":
            optimizer = keras.optimizers.AdamW()
            optimizer.weight_decay = self._weight_decay
        else:
            optimizer = keras.optimizers.Adam()
        if self.model.dtype_policy.name == "mixed_float16":
            return keras.optimizers.LossScaleOptimizer(optimizer)
        return optimizer


def to_images(rows: Any, info: DatasetInfo) -> Any:
    """From rows of bytes to what a model takes, which runs from 0 to 1."""
    return tf.reshape(tf.cast(rows, tf.float32), (-1, *info.shape)) * (1 / 255)


def pack(rows: Array) -> Array:
    """Rows as int64 words, because a GPU cannot gather bytes."""
    padding = -rows.shape[1] % (BYTES_IN_A_WORD // rows.itemsize)
    if padding:
        rows = np.pad(rows, ((0, 0), (0, padding)))
    return rows.view(np.int64)


def to_tensor(words: Array, place: str) -> Any:
    """The CPU can use a mapped file's memory as it is, which spares a copy of all the data."""
    if place == device.CPU and words.flags.writeable and words.ctypes.data % ALIGNMENT == 0:
        return tf.experimental.dlpack.from_dlpack(words.__dlpack__())
    return tf.constant(words)


def unpack(words: Any, rows: Any) -> Any:
    """`rows` is the TensorSpec of what was packed."""
    width = rows.shape[1]
    padded_width = width + -width % (BYTES_IN_A_WORD // rows.dtype.size)
    return tf.reshape(tf.bitcast(words, rows.dtype), (-1, padded_width))[:, :width]


def trace(function: Any, *inputs: Any) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(*inputs)


class _Setting:
    """A number that can change after tracing.

    Keras asks `if momentum != 0` while it traces, which a bare variable cannot answer.
    """

    def __init__(self) -> None:
        self._variable = tf.Variable(0.0, trainable=False)

    def assign(self, value: float) -> None:
        self._variable.assign(value)

    def __tf_tensor__(self, dtype: Any = None, name: Any = None) -> Any:
        return self._variable.read_value()
