"""Turn a grey picture of writing into images like MNIST's: light ink on black, fitted, centred."""

import numpy as np
from scipy import ndimage

from pipeline.data.handwriting import characters
from pipeline.data.handwriting.paper import find_ink, without_desk
from pipeline.data.handwriting.strokes import PAGE_SIDE, WORKING_SIDE, crop, fit, pen_width
from pipeline.files import Array

BOX_SHARE = 20 / 28  # MNIST fits the ink to a box of this share of the image's side.
PEN_SHARE = 2.6 / 20  # MNIST's usual stroke width, as a share of that box

Size = tuple[int, int]


def as_one_character(grey: Array, size: Size) -> Array | None:
    """Return all the ink as one uint8 image of this size, or None if there is no ink."""
    sheet = without_desk(grey)
    return _read_whole(sheet, find_ink(sheet, WORKING_SIDE), size)


def _read_whole(sheet: Array, ink: Array | None, size: Size) -> Array | None:
    """Return the sheet's ink as one character. `ink` is at the working size."""
    if ink is None:
        return None
    ink = _without_specks(ink)

    inked = np.argwhere(ink)
    ink_size = np.ptp(inked, axis=0).max() + 4
    shrunk_by = max(sheet.shape) / max(ink.shape)
    if shrunk_by > 1 and ink_size < WORKING_SIDE / 5:
        # The ink is small on a large page, so crop to it and read it again in more detail.
        top, left = np.maximum(0, (inked.min(axis=0) - ink_size / 2) * shrunk_by).astype(int)
        bottom, right = ((inked.max(axis=0) + ink_size / 2) * shrunk_by).astype(int)
        closer = as_one_character(sheet[top:bottom, left:right], size)
        if closer is not None:
            return closer
    return _like_mnist(ink, size)


def each_character(grey: Array, size: Size) -> list[Array]:
    """Return each character in reading order. A single one matches `as_one_character`."""
    sheet = without_desk(grey)
    all_ink = find_ink(sheet, WORKING_SIDE)
    inks = _split(all_ink)
    is_plainly_one = len(inks) == 1 and inks[0].shape[1] < 1.2 * inks[0].shape[0]
    if not is_plainly_one and max(sheet.shape) > WORKING_SIDE:
        inks = _split(find_ink(sheet, PAGE_SIDE)) or inks
    if len(inks) <= 1 and (whole := _read_whole(sheet, all_ink, size)) is not None:
        return [whole]
    return [_like_mnist(ink, size) for ink in inks]


def _split(ink: Array | None) -> list[Array]:
    return [] if ink is None else characters.split(ink)


def _like_mnist(ink: Array, size: Size) -> Array:
    box = round(min(size) * BOX_SHARE)
    ink = _thickened(crop(ink), 4 * box)  # Strokes widen evenly at four times the size.
    return _centred(fit(ink, box), size)


def _thickened(ink: Array, side: int) -> Array:
    """Fit the ink to this side, and widen its strokes to at least MNIST's width."""
    missing_share = PEN_SHARE - pen_width(ink > 0.4) / max(ink.shape)
    ink = fit(ink, side)
    radius = missing_share * side / 2
    if radius < 1:
        return ink
    is_paper = np.pad(ink, int(radius) + 1) < 0.3 * ink.max()
    distance = ndimage.distance_transform_edt(is_paper)
    return crop(np.clip(radius + 0.5 - distance, 0, 1))


def _centred(ink: Array, size: Size) -> Array:
    height, width = ink.shape
    centre_row, centre_column = ndimage.center_of_mass(ink)
    top = int(np.clip(round(size[0] / 2 - centre_row), 0, size[0] - height))
    left = int(np.clip(round(size[1] / 2 - centre_column), 0, size[1] - width))
    image = np.zeros(size, np.uint8)
    image[top : top + height, left : left + width] = np.rint(ink / ink.max() * 255)
    return image


def _without_specks(ink: Array) -> Array:
    """Keep the heaviest stroke, and the strokes that are heavy or near enough to belong to it."""
    strokes, count = ndimage.label(ndimage.maximum_filter(ink > 0, 3))
    masses = np.bincount(strokes.ravel(), ink.ravel(), count + 1)
    boxes = ndimage.find_objects(strokes)
    main_box = boxes[masses.argmax() - 1]
    size = max(side.stop - side.start for side in main_box)

    keep = np.zeros(count + 1, bool)
    for stroke, box in enumerate(boxes, 1):
        sides = zip(main_box, box, strict=True)
        gap = max(max(main.start - side.stop, side.start - main.stop) for main, side in sides)
        share = masses[stroke] / masses.max()
        keep[stroke] = (share > 0.02 and gap < 0.2 * size) or (share > 0.2 and gap < size)
    return np.asarray(ink * keep[strokes])
