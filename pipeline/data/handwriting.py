"""Prepare a photo or scan of one character as MNIST's were prepared."""

import numpy as np
from PIL import Image

from pipeline.files import Array

SIDE, BOX = 28, 20  # MNIST fits the ink to a 20-pixel box, in a 28-pixel image
PEN = 2.6 / BOX  # MNIST's usual stroke width, as a share of that box
WORKING_SIDE = 320  # larger pictures are shrunk first
FAINTEST = 0.06  # contrast with the paper, below which a picture is blank


def resembles_mnist(images: Array) -> bool:
    """Whether these images are thin light strokes on an empty dark ground."""
    if min(images.shape[1:]) < 12:
        return False
    ink = images > 64
    wide = np.lib.stride_tricks.sliding_window_view(ink, (min(ink.shape[1:]) // 5,) * 2, (1, 2))
    solid = wide.all(axis=(3, 4)).sum() / max(1, ink.sum())
    return bool(0 < ink.mean() < 0.3 and solid < 0.1 and border(images).mean() < 16)


def border(images: Array) -> Array:
    return np.concatenate([images[..., [0, -1], :].ravel(), images[..., [0, -1]].ravel()])


def is_on_paper(grey: Array) -> bool:
    """Whether this picture is a few thin strokes on an otherwise smooth ground."""
    ink = _ink(grey)
    if ink is None:
        return False
    return bool((ink > 0.25).mean() < 0.3 and _pen_width(ink > 0.5) < 0.15 * max(ink.shape))


def prepare(grey: Array, shape: tuple[int, int] = (SIDE, SIDE)) -> Array | None:
    """Light ink on black, fitted to the box and centred by its mass. None if there is no ink."""
    from scipy import ndimage

    ink = _ink(grey)
    if ink is None:
        return None
    ink = _without_specks(np.clip((ink - 0.2) / 0.6, 0, 1))
    places, scale = np.argwhere(ink), max(grey.shape) / max(ink.shape)
    if scale > 1 and (size := np.ptp(places, axis=0).max() + 4) < WORKING_SIDE / 5:
        # Small on a large page: look again, closely, before the detail is shrunk away.
        low = np.maximum(0, (places.min(axis=0) - size / 2) * scale).astype(int)
        high = ((places.max(axis=0) + size / 2) * scale).astype(int)
        return prepare(grey[low[0] : high[0], low[1] : high[1]], shape)
    ink = _crop(ink)

    # Work at four times the final size, where a thin pen can be widened evenly.
    box = round(min(shape) * BOX / SIDE)
    extra = PEN - _pen_width(ink > 0.4) / max(ink.shape)
    ink = _fit(ink, 4 * box)
    if (radius := extra * 4 * box / 2) >= 1:
        reach = int(radius) + 1
        distance = ndimage.distance_transform_edt(np.pad(ink, reach) < 0.3 * ink.max())
        ink = _crop(np.clip(radius + 0.5 - distance, 0, 1))
    ink = _fit(ink, box)

    image = np.zeros(shape, np.uint8)
    top, left = (
        int(np.clip(round(side / 2 - centre), 0, side - size))
        for side, centre, size in zip(shape, ndimage.center_of_mass(ink), ink.shape, strict=True)
    )
    image[top : top + ink.shape[0], left : left + ink.shape[1]] = np.rint(ink / ink.max() * 255)
    return image


def _ink(grey: Array) -> Array | None:
    """How far each pixel stands out from the paper around it, where 1 is the pen's strength."""
    from scipy import ndimage

    grey = _fit(grey, min(WORKING_SIDE, max(grey.shape)))
    if max(grey.shape) > 100:
        grey = ndimage.gaussian_filter(grey, 0.7)  # grain and JPEG ringing

    # Ink is the minority, so it skews the differences from the local median its own way.
    # A marker shows at the coarsest scale, and a thin pen only at the finest.
    scales = ((_fit(grey, side), window) for side, window in ((24, 11), (56, 7), (128, 3)))
    skew = sum(((g - ndimage.median_filter(g, w, mode="nearest")) ** 3).sum() for g, w in scales)
    if skew > 0 and np.median(grey) < 128:  # chalk needs a dark ground; on paper it is glare
        grey = 255 - grey

    ink = _darker_than_paper(grey, max(grey.shape) // 3)
    if ink.max() < 0.4:  # Faint ink could pass for a shadow, so look only as wide as the pen.
        pen = _pen_width(ink > 0.6 * ink.max()) if ink.max() > 0.15 else 0
        ink = _darker_than_paper(grey, max(5, max(grey.shape) // 12, int(3 * pen)))
        marks, _ = ndimage.label(ink > 0.3 * ink.max())
        if marks.flat[ink.argmax()] in border(marks):  # unlike ink, shadows run off the page
            return None
    grain = -np.quantile(ink, 0.05)
    if ink.max() < max(FAINTEST, 12 * grain):
        return None
    strong: Array = ink / np.quantile(ink[ink > ink.max() / 3], 0.7)
    return strong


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

    groups, count = ndimage.label(ndimage.maximum_filter(ink > 0, 3))
    masses = np.bincount(groups.ravel(), ink.ravel(), count + 1)
    boxes = ndimage.find_objects(groups)
    main = boxes[masses.argmax() - 1]
    size = max(side.stop - side.start for side in main)
    keep = np.zeros(count + 1, bool)
    for group, box in enumerate(boxes, 1):
        gap = max(max(a.start - b.stop, b.start - a.stop) for a, b in zip(main, box, strict=True))
        share = masses[group] / masses.max()
        keep[group] = (share > 0.02 and gap < 0.2 * size) or (share > 0.2 and gap < size)
    kept: Array = ink * keep[groups]
    return kept


def _pen_width(mask: Array) -> float:
    """A long stroke's area is its width times half its outline."""
    padded = np.pad(mask, 1)
    steps = np.diff(padded, axis=0).sum() + np.diff(padded, axis=1).sum()
    return float(2 * mask.sum() / max(1, steps * np.pi / 4))


def _crop(ink: Array) -> Array:
    rows, columns = np.nonzero(ink > 0.1 * ink.max())
    return ink[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def _fit(image: Array, side: int) -> Array:
    height, width = (max(1, round(n * side / max(image.shape))) for n in image.shape)
    picture = Image.fromarray(image.astype(np.float32))
    return np.asarray(picture.resize((width, height), Image.Resampling.HAMMING))
