"""Convert rows of numbers to uint8 pixels, and reshape them into images."""

from collections.abc import Callable, Iterable

import numpy as np

from pipeline.data.examples import check_size
from pipeline.errors import Problem
from pipeline.files import Array

MAX_DIM_WHITE = 100  # A source that never exceeds this has its own scale, such as 0 to 16.


def square_shape(where: str, pixels: int) -> tuple[int, int]:
    side = round(pixels**0.5)
    colour_side = round((pixels / 3) ** 0.5)
    if colour_side > 1 and 3 * colour_side**2 == pixels:
        raise Problem(
            f"{where}: {pixels} values in a row could be {colour_side}x{colour_side} colour, with "
            "each pixel's channels together, or one channel after another. Save the images in an "
            f".npz file, in the shape (examples, {colour_side}, {colour_side}, 3)."
        )
    if side < 2 or side * side != pixels:
        raise Problem(
            f"{where}: {pixels} pixels in a row do not make a square image. Remove what is not a "
            "pixel or the label; for other shapes, name a table's columns 1x1, 1x2, ... or give "
            "an array its height and width."
        )
    return side, side


def as_images(where: str, rows: Array, sides: tuple[int, ...]) -> Array:
    """Reshape each row into an image. `sides` is a flat, grey or multi-channel shape."""
    images = rows.reshape(-1, *sides)
    if len(sides) == 1:
        return rows.reshape(-1, *square_shape(where, sides[0]))
    if len(sides) == 3 and sides[2] not in (1, 3) and sides[0] in (1, 3):
        images = np.moveaxis(images, 1, -1)  # PyTorch puts the channels first.
    if images.ndim == 4 and images.shape[3] == 1:
        images = images[..., 0]
    if images.ndim != 3 and images.shape[3:] != (3,):
        raise Problem(
            f"{where} has images of the shape {sides}. Give each a height and a width, and "
            "1 or 3 channels."
        )
    return images


def white_of(arrays: list[Array]) -> int:
    """Return one value of white for all of a source's arrays, so that its splits share a scale."""
    peak = 0
    for images in arrays:
        for part in (images[:100], images):  # The first few images usually decide it.
            peak = max(peak, int(part.max()))
            if peak > MAX_DIM_WHITE:
                return 255
    return peak or 255


def scaled(images: Array, white: int) -> Array:
    if white == 255:
        return images
    table = np.rint(np.arange(white + 1) * (255 / white)).astype(np.uint8)
    return np.asarray(table[images])


def to_bytes(where: str, chunks: Iterable[Array], name_row: Callable[[int], str]) -> Array:
    """Join (rows, pixels) chunks as uint8. They must run from 0 to 255, or all from 0 to 1."""
    converted, above_one_parts, has_fractions_parts = [], [], []
    rows_done = 0
    for chunk in chunks:
        check_size(where, (rows_done + len(chunk), chunk.shape[1]))
        peaks = chunk.max(axis=1)
        in_range = (chunk.min(axis=1) >= 0) & (peaks <= 255)
        if not in_range.all():
            row = int(in_range.argmin())
            raise _out_of_range(f"{where}, {name_row(rows_done + row)}", chunk[row])

        up_to_one = peaks <= 1
        unit_rows = chunk[up_to_one]
        rounded = np.rint(chunk) if chunk.dtype.kind == "f" else chunk
        part = rounded.astype(np.uint8)
        part[up_to_one] = np.rint(unit_rows.astype(np.float32) * 255)
        has_fractions = np.zeros(len(chunk), bool)
        has_fractions[up_to_one] = ((unit_rows > 0) & (unit_rows < 1)).any(axis=1)

        converted.append(part)
        above_one_parts.append(~up_to_one)
        has_fractions_parts.append(has_fractions)
        rows_done += len(chunk)
    if not rows_done:
        raise Problem(f"{where} holds no images. Add some, or remove it.")

    pixels = np.concatenate(converted)
    above_one = np.concatenate(above_one_parts)
    has_fractions = np.concatenate(has_fractions_parts)
    if above_one.any() and has_fractions.any():
        minority = min(above_one, has_fractions, key=np.count_nonzero)
        raise Problem(
            f"{where}, {name_row(int(minority.argmax()))}: this row's pixels are out of the "
            "others' range, as some rows run from 0 to 1 and some above. Use one scale throughout."
        )
    if above_one.any():  # Rows of only 0 and 1 were then on the scale of 255 too.
        pixels[~above_one] //= 255
    return pixels


def _out_of_range(where: str, row: Array) -> Problem:
    column = int(((row >= 0) & (row <= 255)).argmin())
    fault = "is missing or not a number" if np.isnan(row[column]) else f"is {row[column]:g}"
    return Problem(
        f"{where}: pixel {column + 1} {fault}. Pixels run from 0 to 255, or from 0 to 1. "
        "Fix the row, or copy the file again if it was cut off."
    )
