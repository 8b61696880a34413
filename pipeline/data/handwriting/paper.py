"""Separate the ink from the paper, its shadows and its printed lines."""

import numpy as np
from PIL import Image
from scipy import ndimage

from pipeline.data.handwriting import lines
from pipeline.data.handwriting.strokes import border, fit, pen_width
from pipeline.files import Array

MIN_CONTRAST = 0.06  # A picture whose ink has less contrast with the paper is blank.
FAINT = 0.4  # Ink with less contrast than this could be a shadow.
DESK = 0.8  # A sheet's surroundings are darker than this share of its brightness.


def without_desk(grey: Array) -> Array:
    """Crop to a light sheet that lies on a darker surface, if there is one."""
    small = fit(grey, min(128, max(grey.shape)))
    sheet = _find_sheet(small) if max(grey.shape) >= 100 else None
    if sheet is None:
        return grey

    # Extend the paper beyond its edge, with the brightness that it has there.
    nearest = ndimage.distance_transform_edt(~sheet, return_distances=False, return_indices=True)
    paper = ndimage.grey_closing(small, 5)[tuple(nearest)]
    size = grey.shape[::-1]
    inside = Image.fromarray(sheet).resize(size, Image.Resampling.NEAREST)
    beyond = Image.fromarray(paper).resize(size, Image.Resampling.BILINEAR)
    left, top, right, bottom = inside.getbbox() or (0, 0, *size)
    return np.where(np.asarray(inside), grey, np.asarray(beyond))[top:bottom, left:right]


def _find_sheet(grey: Array) -> Array | None:
    """Return the mask of one large, solid, light region with dark surroundings, or None."""
    white, desk = np.quantile(grey, 0.9), np.quantile(border(grey), 0.7)
    if desk >= DESK * white:
        return None
    is_light = grey > (white + desk) / 2
    regions, _ = ndimage.label(ndimage.grey_closing(is_light, 5))
    sheet = ndimage.binary_fill_holes(regions == 1 + np.bincount(regions.ravel())[1:].argmax())
    fills_its_box = sheet[ndimage.find_objects(sheet.astype(int))[0]].mean() > 0.7
    if sheet.mean() < 0.15 or not fills_its_box or is_light[sheet].mean() < 0.8:
        return None  # This is light writing on a dark background.
    sheet = ndimage.binary_erosion(sheet, iterations=2)
    return np.asarray(sheet) if sheet.any() else None


def find_ink(grey: Array, max_side: int) -> Array | None:
    """Return the ink, no larger than `max_side`, or None if nothing stands out from the paper."""
    grey = fit(grey, min(max_side, max(grey.shape)))
    side = max(grey.shape)
    if side > 100:
        grey = ndimage.gaussian_filter(grey, 0.7)  # Smooth out grain and JPEG ringing.
    if _is_light_on_dark(grey):
        grey = 255 - grey

    ink = lines.remove(_darker_than_paper(grey, side // 3))
    if ink.max() < FAINT:
        # Search again with a narrower window, sized to the pen.
        pen = pen_width(ink > 0.6 * ink.max()) if ink.max() > 0.15 else 0
        ink = lines.remove(_darker_than_paper(grey, max(5, side // 12, int(3 * pen))))
        marks, _ = ndimage.label(ink > 0.3 * ink.max())
        darkest = marks == marks.flat[ink.argmax()]
        if border(ndimage.binary_dilation(darkest, iterations=1 + int(pen_width(darkest)))).any():
            return None  # A mark that runs off the page is a shadow.

    grain = -np.quantile(ink, 0.05)
    if ink.max() < max(MIN_CONTRAST, 12 * grain):
        return None
    pen_strength = np.quantile(ink[ink > ink.max() / 3], 0.7)
    return np.asarray(np.clip((ink / pen_strength - 0.2) / 0.6, 0, 1))


def _is_light_on_dark(grey: Array) -> bool:
    """Detect light ink, by which way the differences from the local median are skewed.

    A marker shows at the coarsest scale, and a thin pen only at the finest.
    """
    if np.median(grey) >= 128:  # On white paper, light marks are glare.
        return False
    skew = 0
    for side, window in ((24, 11), (56, 7), (128, 3)):
        scaled = fit(grey, side)
        skew += ((scaled - ndimage.median_filter(scaled, window, mode="nearest")) ** 3).sum()
    return bool(skew > 0)


def _darker_than_paper(grey: Array, window: int) -> Array:
    """Return each pixel's darkness against the paper. Closing estimates the paper, with shadows."""
    half = window // 2
    if _is_cropped_tight(grey):
        padded = np.pad(grey, half, constant_values=np.quantile(grey, 0.9))
    else:  # Extend whatever is dark at an edge, because a shadow continues beyond it.
        padded = np.pad(grey, half, mode="edge")
    closed = ndimage.grey_closing(padded, 2 * half + 1)
    paper = closed[half : half + grey.shape[0], half : half + grey.shape[1]]
    ink: Array = (paper - grey) / np.maximum(paper, 32)
    ink -= np.quantile(ink, 0.25)  # This is the paper's level, even in a tight crop.
    return ink


def _is_cropped_tight(grey: Array) -> bool:
    """Detect a character that touches all four edges. Printed lines are finer, shadows wider."""
    darkest, lightest = grey.min(), grey.max()
    is_dark = grey < darkest + 0.4 * (lightest - darkest)
    depth = 1 + max(grey.shape) // 64
    edges = (is_dark[:depth], is_dark[-depth:], is_dark[:, :depth], is_dark[:, -depth:])
    if darkest > 0.35 * lightest or not all(edge.any() for edge in edges):
        return False
    is_a_pen = 0.025 < pen_width(is_dark) / max(grey.shape) < 0.22
    pieces = np.bincount(ndimage.label(is_dark, np.ones((3, 3)))[0].ravel())[1:]
    is_one_piece = pieces.max() > 0.9 * pieces.sum()
    return bool(is_a_pen and is_one_piece and border(is_dark).mean() < 0.6)
