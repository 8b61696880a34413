"""Train batch norm over images as one TensorFlow op. Keras spells it out in a dozen slower ones."""

from functools import partial
from typing import Any

import keras
import tensorflow as tf

from pipeline.training import network

MIN_EPSILON = 1.001e-5  # the smallest that the op takes on a GPU


def use_in(model: Any) -> None:
    """Replace the layers' `call`. The saved model is built anew, so it keeps Keras's own."""
    for layer in network.list_layers(model):
        is_plain = type(layer) is keras.layers.BatchNormalization and not layer.renorm
        if is_plain and layer.axis in (-1, 3) and layer.epsilon >= MIN_EPSILON:
            layer.call = partial(_call, layer)


def _call(layer: Any, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
    are_images = inputs.shape.rank == 4 and inputs.dtype == tf.float32
    if not (training and layer.trainable and are_images and mask is None):
        return type(layer).call(layer, inputs, training, mask)

    channels = inputs.shape[-1]
    outputs, mean, sample_variance, *_ = tf.raw_ops.FusedBatchNormV3(
        x=inputs,
        scale=layer.gamma if layer.scale else tf.ones(channels),
        offset=layer.beta if layer.center else tf.zeros(channels),
        mean=[],
        variance=[],
        epsilon=layer.epsilon,
    )
    # The op divides the variance by n - 1, and Keras by n.
    count = tf.cast(tf.size(inputs) // channels, tf.float32)
    variance = sample_variance * (count - 1) / count
    for moving, value in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
        moving.assign(moving * layer.momentum + value * (1 - layer.momentum))
    return tf.cast(outputs, layer.compute_dtype)
