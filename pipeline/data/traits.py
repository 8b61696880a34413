"""Measure the traits of one image that decide how its source is prepared."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pipeline.data import pictures
from pipeline.data.examples import Picture
from pipeline.data.handwriting.strokes import WORKING_SIDE, border, crop, fit
from pipeline.data.preparation import are_on_black, ink_colour
from pipeline.files import Array
from pipeline.params import Strict

MIN_WRITING_SIDE = 12
SOLID_SIDE = 8  # No pen fills a square of this side when a character spans 32 pixels.
MAX_MARKS = 5  # One character or a short word has at most this many separate marks.


class Traits(Strict):
    size: tuple[int, int]
    peak: float  # see `pictures.Decoded`
    has_colour: bool
    is_on_black: bool
    is_writing: bool = False
    # The remaining fields are measured only for writing.
    is_centred: bool = False  # The ink is centred and fills the image, as in MNIST.
    is_one_piece: bool = True
    ink_colour: tuple[float, float, float] = (1, 1, 1)


def measure_traits(image: Picture | Array) -> Traits:
    decoded = pictures.decode(image) if isinstance(image, Picture) else pictures.Decoded(image)
    pixels = decoded.pixels
    traits = Traits(
        size=(pixels.shape[0], pixels.shape[1]),
        peak=decoded.peak,
        has_colour=pictures.has_colour(pixels),
        is_on_black=bool(are_on_black(pixels[None])[0]),
    )
    if min(traits.size) < MIN_WRITING_SIDE:
        return traits
    grey, ink = _find_ink(pixels, traits.is_on_black)
    if ink is None or not _is_strokes(grey, ink):
        return traits

    from pipeline.data.handwriting import characters

    marks = len(characters.split(ink))
    return traits.model_copy(
        update={
            "is_writing": 0 < marks <= MAX_MARKS,
            "is_centred": _is_centred(ink),
            "is_one_piece": marks == 1,
            "ink_colour": tuple(ink_colour(pixels).round(3).tolist()),
        }
    )


def _find_ink(pixels: Array, is_on_black: bool) -> tuple[Array, Array | None]:
    """Return the picture in grey and, at the same size, the ink it would have as writing."""
    if is_on_black:
        brightness = pixels if pixels.ndim == 2 else pixels.max(axis=2)
        grey = fit(brightness, min(WORKING_SIDE, max(brightness.shape)))
        return grey, (grey > 0.25 * grey.max()).astype(np.float32) if grey.max() > 32 else None

    from pipeline.data.handwriting import paper

    sheet = paper.without_desk(pictures.to_grey(pixels))
    grey = fit(sheet, min(WORKING_SIDE, max(sheet.shape)))
    return grey, paper.find_ink(sheet, WORKING_SIDE)


def _is_strokes(grey: Array, ink: Array) -> bool:
    """Return whether everything that stands out is thin, unlike a hand, a disc or a shoe."""
    inked = np.argwhere(ink > 0.25)
    extent = np.ptp(inked, axis=0).max() + 1
    top, left = np.maximum(0, inked.min(axis=0) - extent // 4)
    bottom, right = inked.max(axis=0) + extent // 4 + 1
    around = grey[top:bottom, left:right]

    paper = np.median(border(around))
    contrast = np.quantile(np.abs(grey[ink > 0.25] - paper), 0.8)
    rescaled = fit(around, round(max(around.shape) * 32 / extent))  # Scale the ink to 32 pixels.
    stands_out = np.abs(rescaled - paper) > 0.35 * contrast
    patches = sliding_window_view(np.pad(stands_out, 4), (SOLID_SIDE, SOLID_SIDE))
    solid_patches = patches.all(axis=(2, 3)).sum()
    return bool((ink > 0.1).mean() < 0.35 and solid_patches < 0.02 * stands_out.sum())


def _is_centred(ink: Array) -> bool:
    centre = np.argwhere(ink > 0.1).mean(axis=0) / ink.shape
    fills = max(np.array(crop(ink).shape) / ink.shape) > 0.55
    return bool(fills and np.abs(centre - 0.5).max() < 0.12)
