"""Tell the ink from the paper, its shadows and its printed lines."""

import numpy as np
from PIL import Image
from scipy import ndimage

from pipeline.data.handwriting import lines
from pipeline.data.handwriting.strokes import border, fit, pen_width
from pipeline.files import Array

MIN_CONTRAST = 0.06  # with the paper. Below it, a picture is blank
FAINT = 0.4  # ink with less contrast than this could pass for a shadow
DESK = 0.8  # what surrounds a sheet is darker than this share of its white


def without_desk(grey: Array) -> Array:
    """If a light sheet lies on something darker, only the sheet. Otherwise the whole picture."""
    small = fit(grey, min(128, max(grey.shape)))
    sheet = _find_sheet(small) if max(grey.shape) >= 100 else None
    if sheet is None:
        return grey

    # Let the paper go on beyond its edge, in the light that it has there.
    nearest = ndimage.distance_transform_edt(~sheet, return_distances=False, return_indices=True)
    paper = ndimage.grey_closing(small, 5)[tuple(nearest)]
    size = grey.shape[::-1]
    inside = Image.fromarray(sheet).resize(size, Image.Resampling.NEAREST)
    beyond = Image.fromarray(paper).resize(size, Image.Resampling.BILINEAR)
    left, top, right, bottom = inside.getbbox() or (0, 0, *size)
    return np.where(np.asarray(inside), grey, np.asarray(beyond))[top:bottom, left:right]


def _find_sheet(grey: Array) -> Array | None:
    """A mask of one large, solid, light region that the dark surrounds."""
    white, desk = np.quantile(grey, 0.9), np.quantile(border(grey), 0.7)
    if desk >= DESK * white:
        return None
    is_light = grey > (white + desk) / 2
    regions, _ = ndimage.label(ndimage.grey_closing(is_light, 5))
    sheet = ndimage.binary_fill_holes(regions == 1 + np.bincount(regions.ravel())[1:].argmax())
    fills_its_box = sheet[ndimage.find_objects(sheet.astype(int))[0]].mean() > 0.7
    if sheet.mean() < 0.15 or not fills_its_box or is_light[sheet].mean() < 0.8:
        return None  # light writing on a dark ground
    sheet = ndimage.binary_erosion(sheet, iterations=2)
    return np.asarray(sheet) if sheet.any() else None


def find_ink(grey: Array, max_side: int) -> Array | None:
    """The ink, at no more than this size. None if nothing stands out from the paper."""
    grey = fit(grey, min(max_side, max(grey.shape)))
    side = max(grey.shape)
    if side > 100:
        grey = ndimage.gaussian_filter(grey, 0.7)  # against grain and JPEG ringing
    if _is_light_on_dark(grey):
        grey = 255 - grey

    ink = lines.remove(_darker_than_paper(grey, side // 3))
    if ink.max() < FAINT:
        # Look again, only as wide as the pen.
        pen = pen_width(ink > 0.6 * ink.max()) if ink.max() > 0.15 else 0
        ink = lines.remove(_darker_than_paper(grey, max(5, side // 12, int(3 * pen))))
        marks, _ = ndimage.label(ink > 0.3 * ink.max())
        darkest = marks == marks.flat[ink.argmax()]
        if border(ndimage.binary_dilation(darkest, iterations=1 + int(pen_width(darkest)))).any():
            return None  # unlike ink, a shadow runs off the page

    grain = -np.quantile(ink, 0.05)
    if ink.max() < max(MIN_CONTRAST, 12 * grain):
        return None
    pen_strength = np.quantile(ink[ink > ink.max() / 3], 0.7)
    return np.asarray(np.clip((ink / pen_strength - 0.2) / 0.6, 0, 1))


def _is_light_on_dark(grey: Array) -> bool:
    """Ink is the minority, so it skews the differences from the local median its own way.

    A marker shows at the coarsest scale, and a thin pen only at the finest.
    """
    if np.median(grey) >= 128:  # on white paper, light marks are glare
        return False
    skew = 0
    for side, window in ((24, 11), (56, 7), (128, 3)):
        scaled = fit(grey, side)
        skew += ((scaled - ndimage.median_filter(scaled, window, mode="nearest")) ** 3).sum()
    return bool(skew > 0)


def _darker_than_paper(grey: Array, window: int) -> Array:
    """Closing paints over whatever is narrower than the window, and keeps a shadow's edge."""
    half = window // 2
    if _is_cropped_tight(grey):
        padded = np.pad(grey, half, constant_values=np.quantile(grey, 0.9))
    else:  # what is dark at an edge goes on beyond it, as a shadow does
        padded = np.pad(grey, half, mode="edge")
    closed = ndimage.grey_closing(padded, 2 * half + 1)
    paper = closed[half : half + grey.shape[0], half : half + grey.shape[1]]
    ink: Array = (paper - grey) / np.maximum(paper, 32)
    ink -= np.quantile(ink, 0.25)  # the paper's own level, even in a tight crop
    return ink


def _is_cropped_tight(grey: Array) -> bool:
    """Whether one character touches all four edges. Printed lines are finer, and shadows wider."""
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
