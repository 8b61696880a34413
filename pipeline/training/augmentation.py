"""Vary each batch at random, inside the traced step. The seed and the step decide how."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from pipeline.data.dataset import DatasetInfo
from pipeline.files import Array

# `digits`. Each is the largest change, either way.
ROTATION = 0.22  # radians
SCALE = 0.15
SHEAR = 0.2
SHIFT = 2 / 28  # as a share of the side
MAX_THINNING = 0.4  # of full brightness, taken off a stroke's soft edges
UPSTROKE_SHARE = 0.2  # of ones
FOOT_SHARE = 0.1
DIGITS = [str(digit) for digit in range(10)]

# `photos`
MIN_CROP = 0.8  # as a share of the side
BRIGHTNESS = 0.2
CONTRAST = 0.2

Draw = Callable[[float, float], Any]  # a number in this range for each example


def augment(name: str, images: Any, labels: Any, info: DatasetInfo, seed_and_step: Any) -> Any:
    """`images` are float32 (batch, height, width, channels), from 0 to 1."""
    if name == "none":
        return images
    uniforms = iter(tf.unstack(tf.random.stateless_uniform([16, tf.size(labels)], seed_and_step)))

    def draw(low: float, high: float) -> Any:
        return low + (high - low) * next(uniforms)

    if name == "photos":
        return _relit(_cropped_and_flipped(images, draw), draw)
    if info.preparation.method != "handwriting":
        return _warped(images, draw)
    if info.classes == DIGITS:
        images = _with_flourished_ones(images, labels, draw)
    return _thinned(_warped(images, draw), draw)


def _warped(images: Any, draw: Draw) -> Any:
    """Rotate, scale, shear and shift about the centre, in one resampling."""
    height, width = images.shape[1:3]
    angle, shear = draw(-ROTATION, ROTATION), draw(-SHEAR, SHEAR)
    scale_x, scale_y = draw(1 - SCALE, 1 + SCALE), draw(1 - SCALE, 1 + SCALE)
    shift_x, shift_y = width * draw(-SHIFT, SHIFT), height * draw(-SHIFT, SHIFT)

    # The output's pixel (x, y) comes from (xx * x + xy * y + x0, yx * x + yy * y + y0).
    cos, sin = tf.cos(angle), tf.sin(angle)
    xx, xy = cos * scale_x, (shear * cos - sin) * scale_y
    yx, yy = sin * scale_x, (shear * sin + cos) * scale_y
    centre_x, centre_y = (width - 1) / 2, (height - 1) / 2
    x0 = centre_x + shift_x - xx * centre_x - xy * centre_y
    y0 = centre_y + shift_y - yx * centre_x - yy * centre_y
    zero = tf.zeros_like(angle)
    warped = tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=tf.stack([xx, xy, x0, yx, yy, y0, zero, zero], axis=1),
        output_shape=[height, width],
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="NEAREST",
    )
    return tf.reshape(warped, (-1, *images.shape[1:]))


def _thinned(images: Any, draw: Draw) -> Any:
    """People's pens are thinner than MNIST's."""
    floor = _for_each_image(tf.maximum(0.0, draw(-MAX_THINNING, MAX_THINNING)))
    return tf.nn.relu(images - floor) / (1 - floor)


def _with_flourished_ones(images: Any, labels: Any, draw: Draw) -> Any:
    """Much of the world writes 1 with a long upstroke or a foot, and MNIST hardly does."""
    height, width = images.shape[1:3]
    has_upstroke = tf.logical_and(tf.equal(labels, 1), draw(0, 1) < UPSTROKE_SHARE)
    has_foot = tf.logical_and(tf.equal(labels, 1), draw(0, 1) < FOOT_SHARE)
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
    upstroke = _line(ink, top_y - 0.06 * stem, top_x, down=drop, right=-slope * drop)
    foot_length = stem * of_chosen(draw(0.35, 0.7))
    foot = _line(ink, bottom_y + 0.05 * stem, bottom_x - foot_length / 2, 0.0, foot_length)
    added = tf.maximum(
        upstroke * (of_chosen(has_upstroke) * is_clear_of_stem), foot * of_chosen(has_foot)
    )

    # A product puts each in its place in the batch, as a GPU's scatter would not do repeatably.
    places = tf.one_hot(chosen, tf.size(labels))
    in_batch = tf.matmul(places, added, transpose_a=True)
    return tf.maximum(images, tf.reshape(in_batch, (-1, height, width, 1)))


def _centre_of_ink(ink: Any, band: slice) -> tuple[Any, Any]:
    """Its row and its column within this band of rows, each (examples, 1)."""
    rows, columns = (grid[band].reshape(-1, 1) for grid in _grid(ink))
    weights = tf.reshape(ink[:, band], (-1, len(rows))) + 1e-6
    weights /= tf.reduce_sum(weights, 1, keepdims=True)
    return tf.matmul(weights, rows), tf.matmul(weights, columns)


def _line(ink: Any, row: Any, column: Any, down: Any, right: Any) -> Any:
    """(examples, pixels): a stroke from this point, as wide as MNIST's pen."""
    rows, columns = (grid.ravel() for grid in _grid(ink))
    y, x = tf.subtract(rows, row), tf.subtract(columns, column)
    along = tf.clip_by_value((y * down + x * right) / (down * down + right * right), 0, 1)
    distance = tf.sqrt(tf.square(y - along * down) + tf.square(x - along * right))
    return tf.clip_by_value(0.5 + 1.1 * ink.shape[1] / 28 - distance, 0, 1)


def _grid(ink: Any) -> Array:
    """Each pixel's row, and each pixel's column."""
    return np.indices(ink.shape[1:], np.float32)


def _cropped_and_flipped(images: Any, draw: Draw) -> Any:
    side = draw(MIN_CROP, 1)
    top, left = (1 - side) * draw(0, 1), (1 - side) * draw(0, 1)
    flip = side * tf.cast(draw(0, 1) < 0.5, tf.float32)  # a box from right to left is mirrored
    boxes = tf.stack([top, left + flip, top + side, left + side - flip], axis=1)
    each = tf.range(tf.shape(images)[0])
    return tf.image.crop_and_resize(
        images, tf.clip_by_value(boxes, 0, 0.9999), each, images.shape[1:3]
    )


def _relit(images: Any, draw: Draw) -> Any:
    brightness = _for_each_image(draw(1 - BRIGHTNESS, 1 + BRIGHTNESS))
    contrast = _for_each_image(draw(1 - CONTRAST, 1 + CONTRAST))
    mean = tf.reduce_mean(images, axis=(1, 2, 3), keepdims=True)
    return tf.clip_by_value(
        images * (contrast * brightness) + mean * (1 - contrast) * brightness, 0, 1
    )


def _for_each_image(values: Any) -> Any:
    return tf.reshape(values, (-1, 1, 1, 1))
