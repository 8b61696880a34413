"""Choose a source's Preparation from params.yaml and the traits of a sample of its images."""

from collections import Counter
from statistics import fmean, median

import numpy as np

from pipeline.data import pictures
from pipeline.data.dataset import Preparation
from pipeline.data.traits import Traits
from pipeline.params import Data

MNIST_SIZE = (28, 28)
MAX_SMALL_SIDE = 64  # Handwriting of one size, up to this, may be prepared already.
MAX_SIDE = 128  # Pictures are shrunk to fit this side.
WRITING_SHARE = 0.6  # A source is handwriting if more than this share of its sample is.
MIN_INK_VARIANCE = 0.02  # Ink colours that vary less than this count as one colour.
MIN_REPEATS = 8  # The variance within classes needs this many examples beyond one per class.


def choose(
    settings: Data, sample: list[Traits], labels: list[str], are_arrays: bool
) -> Preparation:
    """Resolve each `auto` setting. Arrays keep their size, because it was chosen on purpose."""
    sizes = {traits.size for traits in sample}
    is_small = max(max(size) for size in sizes) <= MAX_SMALL_SIDE
    is_on_black = fmean(traits.is_on_black for traits in sample) > 0.9
    is_data_set = len(sizes) == 1 and (is_small or are_arrays)
    writing = [traits for traits in sample if traits.is_writing]
    is_writing = len(writing) > WRITING_SHARE * len(sample)

    is_prepared = False
    if is_writing and is_data_set and is_on_black:
        # Writing that is off centre was scattered on purpose, so it is left as it is.
        is_writing = is_prepared = fmean(traits.is_centred for traits in writing) > 0.8
    elif is_data_set and not is_small:
        is_writing = False

    method = settings.prepare
    if method == "auto":
        method = "handwriting" if is_writing else "resize"
    is_redrawn = method == "handwriting" and not is_prepared

    usual_size = MNIST_SIZE if is_redrawn else _usual_size(sample, shrink=not are_arrays)
    size = settings.height_and_width or usual_size
    is_colour = settings.colour
    if is_colour == "auto":
        is_colour = any(traits.has_colour for traits in sample)
        if is_colour and is_redrawn:
            is_colour = _ink_colour_predicts_class(sample, labels)

    return Preparation(
        method=method,
        shape=(*size, 3 if is_colour else 1),
        white=white_of_pictures(max(traits.peak for traits in sample)),
        source_size=sample[0].size if is_data_set and not is_redrawn else size,
        one_piece=sum(not traits.is_one_piece for traits in writing) <= 0.1 * len(writing),
    )


def white_of_pictures(peak: float) -> int:
    """Return the value of white. `peak` is 0 if every picture's format defines its own."""
    return pictures.deep_white(peak) if peak else 255


def _usual_size(sample: list[Traits], shrink: bool) -> tuple[int, int]:
    """Return the size of most images, or else a square that a few more images will not change."""
    (height, width), count = Counter(traits.size for traits in sample).most_common(1)[0]
    if count <= len(sample) / 2:
        short_side = median(min(traits.size) for traits in sample)
        height = width = max(8, 2 ** round(np.log2(short_side)))
    scale = min(1, MAX_SIDE / max(height, width)) if shrink else 1
    return max(1, round(height * scale)), max(1, round(width * scale))


def _ink_colour_predicts_class(sample: list[Traits], labels: list[str]) -> bool:
    """Return whether the ink colours vary much more between classes than within them."""
    colours = np.array([traits.ink_colour for traits in sample])
    _, classes = np.unique(labels, return_inverse=True)
    repeats = len(sample) - (classes.max() + 1)
    if repeats < MIN_REPEATS:
        return False
    means = np.array([colours[classes == n].mean(axis=0) for n in range(classes.max() + 1)])
    within = ((colours - means[classes]) ** 2).sum() / repeats
    overall = colours.var(axis=0, ddof=1).sum()
    return bool(overall > MIN_INK_VARIANCE and within < 0.7 * overall)
