"""Small operations on ink: a float image in which 0 is paper and 1 is the pen's strength."""

import numpy as np
from PIL import Image

from pipeline.files import Array

WORKING_SIDE = 320  # a picture of one character is shrunk to this
PAGE_SIDE = 1280  # and a picture of several to this


def pen_width(mask: Array) -> float:
    """A long stroke's area is its width times half its outline."""
    padded = np.pad(mask, 1)
    edges = np.diff(padded, axis=0).sum() + np.diff(padded, axis=1).sum()
    outline = edges * np.pi / 4  # a staircase is longer than the curve that it follows
    return float(2 * mask.sum() / max(1, outline))


def border(image: Array) -> Array:
    """The pixels along the four edges."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def crop(ink: Array) -> Array:
    rows, columns = np.nonzero(ink > 0.1 * ink.max())
    return ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def fit(image: Array, side: int) -> Array:
    """Resize so that the longer side is this long."""
    height, width = (max(1, round(length * side / max(image.shape))) for length in image.shape)
    picture = Image.fromarray(image.astype(np.float32, copy=False))
    return np.asarray(picture.resize((width, height), Image.Resampling.HAMMING))
