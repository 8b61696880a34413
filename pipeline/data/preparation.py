"""Apply a Preparation to one image. Training and `predict` both use this code."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from pipeline.data import pictures
from pipeline.data.dataset import Preparation
from pipeline.data.examples import Picture
from pipeline.data.pictures import Unusable
from pipeline.files import Array

BLACK = 8  # A background darker than this counts as black, like MNIST's.
BLANK = "is blank: no ink stands out"


class Original(NamedTuple):
    id: bytes
    pixels: Array  # uint8 (height, width), perhaps with 3 channels
    peak: float  # see `pictures.Decoded`


def load(image: Picture | bytes | Array, preparation: Preparation) -> Original:
    if isinstance(image, np.ndarray):
        return Original(pictures.identify(image), image, 0)
    decoded = pictures.decode(image, preparation.white)
    pixels = decoded.pixels
    if max(preparation.size) > pictures.DECODED_SIDE:  # The id must not depend on `data.size`.
        pixels = pictures.decode(image, preparation.white, max(preparation.size)).pixels
    return Original(pictures.digest(decoded.pixels), pixels, decoded.peak)


def prepare(pixels: Array, preparation: Preparation) -> Array:
    """Prepare the whole image as one uint8 example of the preparation's `image_shape`."""
    if is_only_resized(pixels, preparation):
        return _resized(pixels, preparation)
    from pipeline.data.handwriting import reading

    character = reading.as_one_character(pictures.to_grey(pixels), preparation.size)
    if character is None:
        raise Unusable(BLANK)
    return _in_ink_colour(character, pixels, preparation)


def prepare_each_character(pixels: Array, preparation: Preparation) -> list[Array]:
    """Prepare one image for each separate character, in reading order."""
    if is_only_resized(pixels, preparation) or not preparation.one_piece:
        return [prepare(pixels, preparation)]
    from pipeline.data.handwriting import reading

    characters = reading.each_character(pictures.to_grey(pixels), preparation.size)
    if not characters:
        raise Unusable(BLANK)
    return [_in_ink_colour(character, pixels, preparation) for character in characters]


def is_only_resized(pixels: Array, preparation: Preparation) -> bool:
    if preparation.method == "resize":
        return True
    return pixels.shape[:2] == preparation.source_size and bool(are_on_black(pixels[None])[0])


def are_on_black(images: Array) -> Array:
    """Return whether most of each image's border is black."""
    edges = [images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]]
    border = np.concatenate(edges, axis=1).reshape(len(images), -1)
    return np.asarray((border < BLACK).mean(axis=1) > 0.5)


def ink_colour(pixels: Array) -> Array:
    """Return the ink's RGB colour at full brightness. Black and white ink both give ones."""
    if pixels.ndim == 2:
        return np.ones(3)
    colours = pixels.reshape(-1, 3)[:: 1 + pixels.size // 300_000].astype(np.float32)
    paper = np.median(colours, axis=0)
    distances = np.abs(colours - paper).sum(axis=1)
    ink = np.median(colours[distances >= 0.7 * np.quantile(distances, 0.999)], axis=0)
    if paper.mean() > ink.mean():  # Correct for the colour of the light, which the paper shows.
        ink = ink * paper.max() / np.maximum(paper, 1)
    return np.asarray(1 - (ink.max() - ink) / max(128, ink.max()))


def _in_ink_colour(character: Array, pixels: Array, preparation: Preparation) -> Array:
    if not preparation.is_colour:
        return character
    return np.asarray(np.rint(character[..., None] * ink_colour(pixels)), np.uint8)


def _resized(pixels: Array, preparation: Preparation) -> Array:
    if pixels.shape == preparation.image_shape:
        return pixels
    height, width = preparation.size
    image = Image.fromarray(pixels)
    if not preparation.is_colour:
        image = image.convert("L")
    image = image.resize((width, height), Image.Resampling.HAMMING, reducing_gap=3)
    return np.asarray(image.convert("RGB") if preparation.is_colour else image)
