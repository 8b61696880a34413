"""What one image looks like, as far as that bears on how its source should be prepared."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pipeline.data import pictures
from pipeline.data.examples import Picture
from pipeline.data.handwriting.strokes import WORKING_SIDE, border, crop, fit
from pipeline.data.preparation import are_on_black, ink_colour
from pipeline.files import Array
from pipeline.params import Strict

MIN_WRITING_SIDE = 12
SOLID_SIDE = 8  # no pen fills a square of this side, where a character spans 32
MAX_MARKS = 5  # separate ones, in a picture of one character or a short word


class Look(Strict):
    size: tuple[int, int]
    peak: float  # see `pictures.Decoded`
    has_colour: bool
    is_on_black: bool
    is_writing: bool = False
    # For writing:
    is_centred: bool = False  # and fills its image, as MNIST's characters do
    is_one_piece: bool = True
    ink_colour: tuple[float, float, float] = (1, 1, 1)


def look_at(image: Picture | Array) -> Look:
    decoded = pictures.decode(image) if isinstance(image, Picture) else pictures.Decoded(image)
    pixels = decoded.pixels
    look = Look(
        size=(pixels.shape[0], pixels.shape[1]),
        peak=decoded.peak,
        has_colour=pictures.has_colour(pixels),
        is_on_black=bool(are_on_black(pixels[None])[0]),
    )
    if min(look.size) < MIN_WRITING_SIDE:
        return look
    grey, ink = _find_ink(pixels, look.is_on_black)
    if ink is None or not _is_strokes(grey, ink):
        return look

    from pipeline.data.handwriting import characters

    marks = len(characters.split(ink))
    return look.model_copy(
        update={
            "is_writing": 0 < marks <= MAX_MARKS,
            "is_centred": _is_centred(ink),
            "is_one_piece": marks == 1,
            "ink_colour": tuple(ink_colour(pixels).round(3).tolist()),
        }
    )


def _find_ink(pixels: Array, is_on_black: bool) -> tuple[Array, Array | None]:
    """The picture in grey, and what would be its ink if it were writing, at one size."""
    if is_on_black:
        brightness = pixels if pixels.ndim == 2 else pixels.max(axis=2)
        grey = fit(brightness, min(WORKING_SIDE, max(brightness.shape)))
        return grey, (grey > 0.25 * grey.max()).astype(np.float32) if grey.max() > 32 else None

    from pipeline.data.handwriting import paper

    sheet = paper.without_desk(pictures.to_grey(pixels))
    grey = fit(sheet, min(WORKING_SIDE, max(sheet.shape)))
    return grey, paper.find_ink(sheet, WORKING_SIDE)


def _is_strokes(grey: Array, ink: Array) -> bool:
    """Whether all that stands out around the ink is thin, unlike a hand, a disc or a shoe."""
    inked = np.argwhere(ink > 0.25)
    extent = np.ptp(inked, axis=0).max() + 1
    top, left = np.maximum(0, inked.min(axis=0) - extent // 4)
    bottom, right = inked.max(axis=0) + extent // 4 + 1
    around = grey[top:bottom, left:right]

    paper = np.median(border(around))
    contrast = np.quantile(np.abs(grey[ink > 0.25] - paper), 0.8)
    at_one_scale = fit(around, round(max(around.shape) * 32 / extent))  # the ink spans 32 pixels
    stands_out = np.abs(at_one_scale - paper) > 0.35 * contrast
    patches = sliding_window_view(np.pad(stands_out, 4), (SOLID_SIDE, SOLID_SIDE))
    solid_patches = patches.all(axis=(2, 3)).sum()
    return bool((ink > 0.1).mean() < 0.35 and solid_patches < 0.02 * stands_out.sum())


def _is_centred(ink: Array) -> bool:
    centre = np.argwhere(ink > 0.1).mean(axis=0) / ink.shape
    fills = max(np.array(crop(ink).shape) / ink.shape) > 0.55
    return bool(fills and np.abs(centre - 0.5).max() < 0.12)
