"""Vary each batch at random, inside the traced step. The seed and the step decide how."""

from typing import Any

import tensorflow as tf

from pipeline.data.dataset import DatasetInfo
from pipeline.training import serifs
from pipeline.training.serifs import Draw

# These are the largest changes that `digits` makes, in either direction.
ROTATION = 0.22  # radians
SCALE = 0.15
SHEAR = 0.2
SHIFT = 2 / 28  # as a share of the side
MAX_THINNING = 0.4  # of full brightness, taken off a stroke's soft edges
DIGITS = [str(digit) for digit in range(10)]

# These are the limits of `photos`.
MIN_CROP = 0.8  # as a share of the side
BRIGHTNESS = 0.2
CONTRAST = 0.2


def augment(name: str, images: Any, labels: Any, info: DatasetInfo, seed_and_step: Any) -> Any:
    """`images` are float32 (batch, height, width, channels), from 0 to 1."""
    if name == "none":
        return images
    uniforms = iter(tf.unstack(tf.random.stateless_uniform([16, tf.size(labels)], seed_and_step)))

    def draw(low: float, high: float) -> Any:
        return low + (high - low) * next(uniforms)

    if name == "photos":
        return _change_lighting(_crop_and_flip(images, draw), draw)
    if info.preparation.method != "handwriting":
        return _warp(images, draw)
    if info.classes == DIGITS:
        images = serifs.add_to_ones(images, labels, draw)
    return _thin_strokes(_warp(images, draw), draw)


def _warp(images: Any, draw: Draw) -> Any:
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


def _thin_strokes(images: Any, draw: Draw) -> Any:
    """People's pens are thinner than MNIST's."""
    floor = _per_image(tf.maximum(0.0, draw(-MAX_THINNING, MAX_THINNING)))
    return tf.nn.relu(images - floor) / (1 - floor)


def _crop_and_flip(images: Any, draw: Draw) -> Any:
    side = draw(MIN_CROP, 1)
    top, left = (1 - side) * draw(0, 1), (1 - side) * draw(0, 1)
    flip = side * tf.cast(draw(0, 1) < 0.5, tf.float32)  # a box from right to left is mirrored
    boxes = tf.stack([top, left + flip, top + side, left + side - flip], axis=1)
    each = tf.range(tf.shape(images)[0])
    return tf.image.crop_and_resize(
        images, tf.clip_by_value(boxes, 0, 0.9999), each, images.shape[1:3]
    )


def _change_lighting(images: Any, draw: Draw) -> Any:
    brightness = _per_image(draw(1 - BRIGHTNESS, 1 + BRIGHTNESS))
    contrast = _per_image(draw(1 - CONTRAST, 1 + CONTRAST))
    mean = tf.reduce_mean(images, axis=(1, 2, 3), keepdims=True)
    return tf.clip_by_value(
        images * (contrast * brightness) + mean * (1 - contrast) * brightness, 0, 1
    )


def _per_image(values: Any) -> Any:
    return tf.reshape(values, (-1, 1, 1, 1))
