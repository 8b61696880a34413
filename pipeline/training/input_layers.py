"""The first layers of a saved model, which turn rows of 0 to 255 into images of 0 to 1.

They are only Keras's own layers and ops, and no weights, so the model still loads anywhere.
"""

from typing import Any

import keras
from keras import ops

from pipeline.data.dataset import DatasetInfo

MAX_FRACTION = 1.5  # a row with no larger value runs from 0 to 1
LOWEST = -0.02  # this and HIGHEST leave room for rounding
HIGHEST = 256.0


def to_images(pixels: Any, info: DatasetInfo) -> Any:
    pixels = _range_check(info.row_length)(pixels)
    # A row that already runs from 0 to 1 would look blank.
    is_fractions = ops.less_equal(ops.max(pixels, axis=1, keepdims=True), MAX_FRACTION)
    pixels = pixels * ops.where(is_fractions, 255.0, 1.0)
    pixels = keras.layers.Rescaling(1 / 255, name="digitlab_to_1", dtype="float32")(pixels)
    return keras.layers.Reshape(info.shape, name="digitlab_images", dtype="float32")(pixels)


def _range_check(row_length: int) -> Any:
    """Return a model that passes rows on, but fails on a centred, standardised or 16-bit one.

    Keras has no assertion, so such a row looks up an index that is out of bounds. The error then
    shows this model's name. A GPU checks no bounds, so there the row is divided by 0, into NaN.
    """
    rows = keras.Input((row_length,), name="digitlab_rows")
    is_low = ops.less(ops.min(rows, axis=1, keepdims=True), LOWEST)
    is_high = ops.greater(ops.max(rows, axis=1, keepdims=True), HIGHEST)
    index = ops.cast(ops.logical_or(is_low, is_high), "int32")
    one_if_in_range = ops.take_along_axis(1.0 - ops.cast(index, "float32"), index, axis=1)
    return keras.Model(rows, rows / one_if_in_range, name="pixels_must_run_from_0_to_255")
