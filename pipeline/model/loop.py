"""The update step, and the loop around it, as one graph that is traced once."""

from typing import Any

import numpy as np

from pipeline.files import Array
from pipeline.model.runtime import keras, tf
from pipeline.params import Train


class Loop:
    """Holds one network's variables. Seeds and numeric settings are inputs, not constants."""

    def __init__(self, model: Any, optimizer: str, images: "Rows", labels: Array) -> None:
        self.model = model
        self.images = images
        self.labels = tf.constant(labels, tf.int32)
        self.smoothing, self.momentum, self.decay = _Number(), _Number(), _Number()
        self.optimizer = self._optimizer(optimizer)
        self.optimizer.build(model.trainable_variables)

        batches, rates = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None])
        rows = tf.TensorSpec([None, images.width], tf.uint8)
        self.advance = tf.function(self._advance, autograph=False).get_concrete_function(
            batches, rates
        )
        self.predict = tf.function(self._logits, autograph=False).get_concrete_function(rows)

    def _logits(self, pixels: Any, training: bool = False) -> Any:
        """The model up to its softmax: log-probabilities from these cannot overflow."""
        *body, head = self.model.layers
        x = tf.cast(pixels, tf.float32)
        for layer in body:
            x = layer(x, training=training)
        return tf.nn.bias_add(tf.matmul(x, head.kernel), head.bias)

    def _step(self, batch: Any, rate: Any) -> Any:
        """One update on the mean cross-entropy of one batch."""
        classes = self.model.output_shape[-1]
        floor = tf.convert_to_tensor(self.smoothing) / classes
        targets = tf.one_hot(
            tf.gather(self.labels, batch), classes, 1 - floor * (classes - 1), floor
        )
        with tf.GradientTape() as tape:
            logits = self._logits(self.images.gather(batch), training=True)
            losses, _ = tf.raw_ops.SoftmaxCrossEntropyWithLogits(features=logits, labels=targets)
            loss = sum(self.model.losses, tf.reduce_mean(losses))  # with any regularisers
        weights = self.model.trainable_variables
        self.optimizer.learning_rate.assign(rate)
        self.optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    def _advance(self, batches: Any, rates: Any) -> Any:
        """One step for each row of `batches`. Returns their losses."""
        steps = tf.size(rates)
        _, losses = tf.while_loop(
            lambda i, _: i < steps,
            lambda i, losses: (i + 1, losses.write(i, self._step(batches[i], rates[i]))),
            (0, tf.TensorArray(tf.float32, steps, element_shape=())),
            parallel_iterations=1,
        )
        return losses.stack()

    def reset(self, fresh: Any, train: Train) -> None:
        """Take a fresh model's weights and dropout state, and forget the optimizer's."""
        for ours, theirs in zip(self.model.variables, fresh.variables, strict=True):
            ours.assign(theirs)
        for variable in self.optimizer.variables:
            variable.assign(tf.zeros_like(variable))
        self.smoothing.value.assign(train.label_smoothing)
        self.momentum.value.assign(train.momentum)
        self.decay.value.assign(train.weight_decay)

    def _optimizer(self, name: str) -> Any:
        if name == "sgd":
            optimizer = keras.optimizers.SGD()
            optimizer.momentum = self.momentum
        elif name == "adamw":
            optimizer = keras.optimizers.AdamW()
            optimizer.weight_decay = self.decay
        else:
            optimizer = keras.optimizers.Adam()
        return optimizer


class Rows:
    """uint8 rows on the device, packed eight pixels to a word: GPUs cannot gather bytes."""

    def __init__(self, rows: Array) -> None:
        self.width = rows.shape[1]
        if spare := -self.width % 8:
            rows = np.pad(rows, ((0, 0), (0, spare)))
        self.words = tf.constant(rows.view(np.int64))

    def gather(self, numbers: Any) -> Any:
        unpacked = tf.bitcast(tf.gather(self.words, numbers), tf.uint8)
        return tf.reshape(unpacked, (-1, 8 * self.words.shape[1]))[:, : self.width]


class _Number:
    """A setting that can change after tracing.

    Keras asks `if momentum != 0` while it traces, which a bare variable cannot answer.
    """

    def __init__(self) -> None:
        self.value = tf.Variable(0.0, trainable=False)

    def __tf_tensor__(self, dtype: Any = None, name: Any = None) -> Any:
        return self.value.read_value()
