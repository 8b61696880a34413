"""The update step, and the loop around it, traced as one graph."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pipeline.data.dataset import DatasetInfo
from pipeline.files import Array
from pipeline.params import Recipe, Train
from pipeline.training import network

PIXELS_IN_A_WORD = 8


class Loop:
    """One model, its optimizer and their traced functions.

    The data, the seed and the numeric settings are inputs of the trace and not constants in it,
    so one trace can serve many seeds and many trials.
    """

    def __init__(self, model: Any, recipe: Recipe, info: DatasetInfo) -> None:
        self.model = model
        self._file = recipe.model.file
        self.info = info
        self._smoothing = _Setting()
        self._momentum = _Setting()
        self._weight_decay = _Setting()
        self._class_weights = tf.Variable(tf.ones(len(info.classes)), trainable=False)
        self._optimizer = self._make_optimizer(recipe.train.optimizer)
        self._optimizer.build(model.trainable_weights)
        self._optimizer_start = [tf.identity(variable) for variable in self._optimizer.variables]

        self.predict = _trace(self._logits, tf.TensorSpec([None, info.row_length], tf.uint8))
        self.run_steps = _trace(
            self._run_steps,
            tf.TensorSpec([None, None], tf.int64),
            tf.TensorSpec([None], tf.int32),
            tf.TensorSpec([None, None], tf.int32),
            tf.TensorSpec([None], tf.float32),
        )

    def _logits(self, pixels: Any, training: bool = False) -> Any:
        images = tf.reshape(tf.cast(pixels, tf.float32), (-1, *self.info.shape))
        probabilities = self.model(images * (1 / 255), training=training)
        return network.logits_behind(probabilities, self._file)

    def _step(self, pixels: Any, labels: Any, rate: Any) -> Any:
        """One update on one batch, as `model.fit` makes it. Returns the loss."""
        classes = len(self.info.classes)
        smoothing = tf.convert_to_tensor(self._smoothing)
        targets = tf.one_hot(labels, classes) * (1 - smoothing) + smoothing / classes
        example_weights = tf.gather(self._class_weights.read_value(), labels)

        with tf.GradientTape() as tape:
            logits = self._logits(pixels, training=True)
            losses = keras.losses.categorical_crossentropy(targets, logits, from_logits=True)
            loss = tf.reduce_mean(losses * example_weights)
            for penalty in self.model.losses:  # regularisers, and `add_loss`
                loss += tf.reduce_sum(tf.cast(penalty, tf.float32))
            scaled_loss = self._optimizer.scale_loss(loss)

        weights = self.model.trainable_weights
        self._optimizer.learning_rate.assign(rate)
        self._optimizer.apply(tape.gradient(scaled_loss, weights), weights)
        return loss

    def _run_steps(self, words: Any, labels: Any, batches: Any, rates: Any) -> Any:
        """One step for each row of example numbers in `batches`. Returns their losses."""
        steps = tf.size(rates)

        def run_step(step: Any, losses: Any) -> tuple[Any, Any]:
            batch = batches[step]
            pixels = unpack(tf.gather(words, batch), self.info.row_length)
            loss = self._step(pixels, tf.gather(labels, batch), rates[step])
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


def pack(rows: Array) -> Array:
    """uint8 rows as int64 words, because a GPU cannot gather bytes."""
    padding = -rows.shape[1] % PIXELS_IN_A_WORD
    if padding:
        rows = np.pad(rows, ((0, 0), (0, padding)))
    return rows.view(np.int64)


def unpack(words: Any, pixels: int) -> Any:
    padded_width = pixels + -pixels % PIXELS_IN_A_WORD
    rows = tf.reshape(tf.bitcast(words, tf.uint8), (-1, padded_width))
    return rows[:, :pixels]


def _trace(function: Any, *inputs: Any) -> Any:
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
