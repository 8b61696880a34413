"""Choose a source's Preparation, from params.yaml and the looks of a sample of its images."""

from collections import Counter
from statistics import fmean, median

import numpy as np

from pipeline.data import pictures
from pipeline.data.dataset import Preparation
from pipeline.data.looks import Look
from pipeline.params import Data

MNIST_SIZE = (28, 28)
MAX_SMALL_SIDE = 64  # writing of one size up to this may be a finished data set
MAX_SIDE = 128  # pictures are shrunk to fit this
WRITING_SHARE = 0.6  # of the sample, above which the source is handwriting
MIN_INK_VARIANCE = 0.02  # of the pens' colours. Below it, they are one colour
MIN_REPEATS = 8  # examples beyond the first of their class, to tell how a class varies


def choose(settings: Data, looks: list[Look], labels: list[str], are_arrays: bool) -> Preparation:
    """Arrays have been given their size on purpose, so `auto` leaves it alone."""
    sizes = {look.size for look in looks}
    is_small = max(max(size) for size in sizes) <= MAX_SMALL_SIDE
    is_on_black = fmean(look.is_on_black for look in looks) > 0.9
    is_data_set = len(sizes) == 1 and (is_small or are_arrays)
    writing = [look for look in looks if look.is_writing]
    is_writing = len(writing) > WRITING_SHARE * len(looks)

    is_finished = False
    if is_writing and is_data_set and is_on_black:
        # If it is not centred, it was scattered on purpose, and is left as it is.
        is_writing = is_finished = fmean(look.is_centred for look in writing) > 0.8
    elif is_data_set and not is_small:
        is_writing = False

    method = settings.prepare
    if method == "auto":
        method = "handwriting" if is_writing else "resize"
    is_redrawn = method == "handwriting" and not is_finished

    usual_size = MNIST_SIZE if is_redrawn else _usual_size(looks, shrink=not are_arrays)
    size = settings.height_and_width or usual_size
    is_colour = settings.colour
    if is_colour == "auto":
        is_colour = any(look.has_colour for look in looks)
        if is_colour and is_redrawn:
            is_colour = _ink_tells_the_class(looks, labels)

    return Preparation(
        method=method,
        shape=(*size, 3 if is_colour else 1),
        white=white_of_pictures(max(look.peak for look in looks)),
        source_size=looks[0].size if is_data_set and not is_redrawn else size,
        one_piece=sum(not look.is_one_piece for look in writing) <= 0.1 * len(writing),
    )


def white_of_pictures(peak: float) -> int:
    """`peak` is 0 where all of them say what is white."""
    return pictures.deep_white(peak) if peak else 255


def _usual_size(looks: list[Look], shrink: bool) -> tuple[int, int]:
    """The size of most images, or else a square. A few more images leave either as it is."""
    (height, width), count = Counter(look.size for look in looks).most_common(1)[0]
    if count <= len(looks) / 2:
        short_side = median(min(look.size) for look in looks)
        height = width = max(8, 2 ** round(np.log2(short_side)))
    scale = min(1, MAX_SIDE / max(height, width)) if shrink else 1
    return max(1, round(height * scale)), max(1, round(width * scale))


def _ink_tells_the_class(looks: list[Look], labels: list[str]) -> bool:
    """Whether the pens' colours vary much more between classes than within them."""
    colours = np.array([look.ink_colour for look in looks])
    _, classes = np.unique(labels, return_inverse=True)
    repeats = len(looks) - (classes.max() + 1)
    if repeats < MIN_REPEATS:
        return False
    means = np.array([colours[classes == n].mean(axis=0) for n in range(classes.max() + 1)])
    within = ((colours - means[classes]) ** 2).sum() / repeats
    overall = colours.var(axis=0, ddof=1).sum()
    return bool(overall > MIN_INK_VARIANCE and within < 0.7 * overall)
