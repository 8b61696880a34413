"""Small operations on ink, which is a float image with 0 for paper and 1 for the pen."""

import numpy as np
from PIL import Image

from pipeline.files import Array

WORKING_SIDE = 320  # A picture of one character is shrunk to this side.
PAGE_SIDE = 1280  # A picture of several characters is shrunk to this side.


def pen_width(mask: Array) -> float:
    """Estimate the stroke width as the area divided by half the outline."""
    padded = np.pad(mask, 1)
    edges = np.diff(padded, axis=0).sum() + np.diff(padded, axis=1).sum()
    outline = edges * np.pi / 4  # Pixel steps are longer than the curve that they trace.
    return float(2 * mask.sum() / max(1, outline))


def border(image: Array) -> Array:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def crop(ink: Array) -> Array:
    rows, columns = np.nonzero(ink > 0.1 * ink.max())
    return ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def fit(image: Array, side: int) -> Array:
    """Resize the image so that its longer side is `side`."""
    height, width = (max(1, round(length * side / max(image.shape))) for length in image.shape)
    picture = Image.fromarray(image.astype(np.float32, copy=False))
    return np.asarray(picture.resize((width, height), Image.Resampling.HAMMING))
