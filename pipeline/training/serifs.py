"""Give some of a batch's ones a long upstroke or a foot.

Much of the world writes the digit 1 that way, but MNIST hardly does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from pipeline.files import Array
from pipeline.training import device

UPSTROKE_SHARE = 0.2  # of the ones
FOOT_SHARE = 0.1

Draw = Callable[[float, float], Any]  # returns one random number in this range per example


def add_to_ones(images: Any, labels: Any, draw: Draw) -> Any:
    height, width = images.shape[1:3]
    has_upstroke = tf.logical_and(tf.equal(labels, 1), draw(0, 1) < UPSTROKE_SHARE)
    has_foot = tf.logical_and(tf.equal(labels, 1), draw(0, 1) < FOOT_SHARE)
    with tf.device(device.CPU):  # their number sets the shapes below, which the host must know
        chosen = tf.where(tf.logical_or(has_upstroke, has_foot))[:, 0]

    def of_chosen(values: Any) -> Any:
        return tf.gather(tf.cast(values, tf.float32), chosen)[:, None]

    ink = tf.reduce_max(tf.gather(images, chosen), axis=3)
    top_y, top_x = _centre_of_ink(ink, slice(0, round(0.3 * height)))
    bottom_y, bottom_x = _centre_of_ink(ink, slice(round(0.75 * height), height))
    stem = bottom_y - top_y

    # The upstroke goes down and to the left. On a stem that leans the same way, it would make a 7.
    slope, drop = of_chosen(draw(0.4, 0.85)), stem * of_chosen(draw(0.3, 0.7))
    is_clear_of_stem = tf.cast(slope - (top_x - bottom_x) / stem > 0.35, tf.float32)
    upstroke = _draw_line(ink, top_y - 0.06 * stem, top_x, down=drop, right=-slope * drop)
    foot_length = stem * of_chosen(draw(0.35, 0.7))
    foot = _draw_line(ink, bottom_y + 0.05 * stem, bottom_x - foot_length / 2, 0.0, foot_length)
    added = tf.maximum(
        upstroke * (of_chosen(has_upstroke) * is_clear_of_stem), foot * of_chosen(has_foot)
    )

    # A matrix product puts the strokes back into the batch. On a GPU, a scatter would not repeat.
    places = tf.one_hot(chosen, tf.size(labels))
    in_batch = tf.matmul(places, added, transpose_a=True)
    return tf.maximum(images, tf.reshape(in_batch, (-1, height, width, 1)))


def _centre_of_ink(ink: Any, band: slice) -> tuple[Any, Any]:
    """Return the row and the column of the ink's centre in this band, each as (examples, 1)."""
    rows, columns = (grid[band].reshape(-1, 1) for grid in _grid(ink))
    weights = tf.reshape(ink[:, band], (-1, len(rows))) + 1e-6
    weights /= tf.reduce_sum(weights, 1, keepdims=True)
    return tf.matmul(weights, rows), tf.matmul(weights, columns)


def _draw_line(ink: Any, row: Any, column: Any, down: Any, right: Any) -> Any:
    """Return (examples, pixels) with a stroke from this point, as wide as MNIST's pen."""
    rows, columns = (grid.ravel() for grid in _grid(ink))
    y, x = tf.subtract(rows, row), tf.subtract(columns, column)
    along = tf.clip_by_value((y * down + x * right) / (down * down + right * right), 0, 1)
    distance = tf.sqrt(tf.square(y - along * down) + tf.square(x - along * right))
    return tf.clip_by_value(0.5 + 1.1 * ink.shape[1] / 28 - distance, 0, 1)


def _grid(ink: Any) -> Array:
    return np.indices(ink.shape[1:], np.float32)
