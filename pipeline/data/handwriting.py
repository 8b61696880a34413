"""Prepare a photo or scan of one character as MNIST's were prepared.

SciPy is imported where it is used, since most data sets never need it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from pipeline.files import Array

SIDE = 28
BOX = 20  # MNIST fits the ink to a box of this side, within the image
PEN_SHARE = 2.6 / BOX  # MNIST's usual stroke width, as a share of that box
WORKING_SIDE = 320  # larger pictures are shrunk first
MIN_CONTRAST = 0.06  # with the paper. Below it, a picture is blank


def resembles_mnist(images: Array) -> bool:
    """Whether these images are thin light strokes on an empty dark ground."""
    side = min(images.shape[1:])
    if side < 12:
        return False
    ink = images > 64
    patches = sliding_window_view(ink, (side // 5, side // 5), axis=(1, 2))
    solid_share = patches.all(axis=(3, 4)).sum() / max(1, ink.sum())
    return bool(0 < ink.mean() < 0.3 and solid_share < 0.1 and border(images).mean() < 16)


def is_on_paper(grey: Array) -> bool:
    """Whether this picture is a few thin strokes on an otherwise smooth ground."""
    ink = _find_ink(grey)
    if ink is None:
        return False
    is_sparse = (ink > 0.25).mean() < 0.3
    is_thin = _pen_width(ink > 0.5) < 0.15 * max(ink.shape)
    return bool(is_sparse and is_thin)


def border(images: Array) -> Array:
    """The pixels along the four edges."""
    return np.concatenate([images[..., [0, -1], :].ravel(), images[..., [0, -1]].ravel()])


def prepare(grey: Array, shape: tuple[int, int] = (SIDE, SIDE)) -> Array | None:
    """Light ink on black, fitted to the box and centred by its mass. None if there is no ink."""
    ink = _find_ink(grey)
    if ink is None:
        return None
    ink = _without_specks(np.clip((ink - 0.2) / 0.6, 0, 1))

    inked = np.argwhere(ink)
    ink_size = np.ptp(inked, axis=0).max() + 4
    shrunk_by = max(grey.shape) / max(ink.shape)
    if shrunk_by > 1 and ink_size < WORKING_SIDE / 5:
        # Small on a large page: look again, closely, before the detail is shrunk away.
        top, left = np.maximum(0, (inked.min(axis=0) - ink_size / 2) * shrunk_by).astype(int)
        bottom, right = ((inked.max(axis=0) + ink_size / 2) * shrunk_by).astype(int)
        return prepare(grey[top:bottom, left:right], shape)

    box = round(min(shape) * BOX / SIDE)
    ink = _thickened(_crop(ink), 4 * box)  # at four times the size, a pen widens evenly
    return _centred(_fit(ink, box), shape)


def _thickened(ink: Array, side: int) -> Array:
    """The ink fitted to this side, with strokes at least as wide as MNIST's."""
    from scipy import ndimage

    missing_share = PEN_SHARE - _pen_width(ink > 0.4) / max(ink.shape)
    ink = _fit(ink, side)
    radius = missing_share * side / 2
    if radius < 1:
        return ink
    is_paper = np.pad(ink, int(radius) + 1) < 0.3 * ink.max()
    distance = ndimage.distance_transform_edt(is_paper)
    return _crop(np.clip(radius + 0.5 - distance, 0, 1))


def _centred(ink: Array, shape: tuple[int, int]) -> Array:
    from scipy import ndimage

    height, width = ink.shape
    centre_row, centre_column = ndimage.center_of_mass(ink)
    top = int(np.clip(round(shape[0] / 2 - centre_row), 0, shape[0] - height))
    left = int(np.clip(round(shape[1] / 2 - centre_column), 0, shape[1] - width))
    image = np.zeros(shape, np.uint8)
    image[top : top + height, left : left + width] = np.rint(ink / ink.max() * 255)
    return image


def _find_ink(grey: Array) -> Array | None:
    """How far each pixel stands out from the paper around it, where 1 is the pen's strength."""
    from scipy import ndimage

    grey = _fit(grey, min(WORKING_SIDE, max(grey.shape)))
    side = max(grey.shape)
    if side > 100:
        grey = ndimage.gaussian_filter(grey, 0.7)  # against grain and JPEG ringing
    if _is_light_on_dark(grey):
        grey = 255 - grey

    ink = _darker_than_paper(grey, side // 3)
    if ink.max() < 0.4:
        # Faint ink could pass for a shadow, so look only as wide as the pen.
        pen = _pen_width(ink > 0.6 * ink.max()) if ink.max() > 0.15 else 0
        ink = _darker_than_paper(grey, max(5, side // 12, int(3 * pen)))
        marks, _ = ndimage.label(ink > 0.3 * ink.max())
        if marks.flat[ink.argmax()] in border(marks):  # unlike ink, a shadow runs off the page
            return None

    grain = -np.quantile(ink, 0.05)
    if ink.max() < max(MIN_CONTRAST, 12 * grain):
        return None
    pen_strength = np.quantile(ink[ink > ink.max() / 3], 0.7)
    return np.asarray(ink / pen_strength)


def _is_light_on_dark(grey: Array) -> bool:
    """Ink is the minority, so it skews the differences from the local median its own way.

    A marker shows at the coarsest scale, and a thin pen only at the finest.
    """
    from scipy import ndimage

    skew = 0
    for side, window in ((24, 11), (56, 7), (128, 3)):
        scaled = _fit(grey, side)
        skew += ((scaled - ndimage.median_filter(scaled, window, mode="nearest")) ** 3).sum()
    return bool(skew > 0 and np.median(grey) < 128)  # on white paper, light marks are glare


def _darker_than_paper(grey: Array, window: int) -> Array:
    """Closing paints over whatever is narrower than the window, and keeps a shadow's edge."""
    from scipy import ndimage

    half = window // 2
    closed = ndimage.grey_closing(np.pad(grey, half, mode="edge"), 2 * half + 1)
    paper = closed[half : half + grey.shape[0], half : half + grey.shape[1]]
    ink: Array = (paper - grey) / np.maximum(paper, 32)
    ink -= np.quantile(ink, 0.25)  # the paper's own level, even in a tight crop
    return ink


def _without_specks(ink: Array) -> Array:
    """Keep the heaviest stroke, and those strokes that are heavy or near enough to belong to it."""
    from scipy import ndimage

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


def _pen_width(mask: Array) -> float:
    """A long stroke's area is its width times half its outline."""
    padded = np.pad(mask, 1)
    edges = np.diff(padded, axis=0).sum() + np.diff(padded, axis=1).sum()
    outline = edges * np.pi / 4  # a staircase is longer than the curve that it follows
    return float(2 * mask.sum() / max(1, outline))


def _crop(ink: Array) -> Array:
    rows, columns = np.nonzero(ink > 0.1 * ink.max())
    return ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def _fit(image: Array, side: int) -> Array:
    """Resize so that the longer side is this long."""
    height, width = (max(1, round(length * side / max(image.shape))) for length in image.shape)
    picture = Image.fromarray(image.astype(np.float32))
    return np.asarray(picture.resize((width, height), Image.Resampling.HAMMING))
