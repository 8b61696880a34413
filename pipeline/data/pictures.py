"""Picture files as grey images, prepared for a model."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps

from pipeline import progress
from pipeline.data import handwriting
from pipeline.errors import Problem
from pipeline.files import Array

SUFFIX = r"\.(png|jpe?g|jfif|bmp|gif|tiff?|webp|p[bgp]m|avif|heic)"
DECODED_SIDE = 2 * handwriting.WORKING_SIDE  # JPEG can decode a large picture at about this size
THREADS = 4
FILES_A_BATCH = 128
SMALL_FILE_BYTES = 4096  # below this, threads cost more than they gain

Shape = tuple[int, int]
Outcome = TypeVar("Outcome")


def is_picture(path: Path) -> bool:
    return re.fullmatch(SUFFIX, path.suffix.lower()) is not None


def load(path: Path) -> Array:
    """float32 (height, width) from 0 to 255, upright, as a viewer shows it."""
    try:
        with Image.open(path) as picture:
            picture.draft("L", (DECODED_SIDE, DECODED_SIDE))
            ImageOps.exif_transpose(picture, in_place=True)
            return _to_grey(picture)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition(" file '")[0]
        raise Problem(f"{path} cannot be read ({cause}). Save it as PNG or JPEG.") from error


def prepare(path: Path, shape: Shape, is_handwriting: bool) -> Array:
    """uint8 (height, width): the picture as a model of this data should see it."""
    grey = load(path)
    is_prepared = grey.shape == shape and np.median(handwriting.border(grey)) < 8
    if is_handwriting and not is_prepared:
        image = handwriting.prepare(grey, shape)
        if image is None:
            raise Problem(f"{path} is blank: no ink stands out. Replace or remove it.")
        return image
    if grey.shape != shape:
        height, width = shape
        grey = np.asarray(Image.fromarray(grey).resize((width, height), Image.Resampling.HAMMING))
    return np.rint(grey).astype(np.uint8)


def map_files(work: Callable[[Path], Outcome], paths: list[Path]) -> Iterator[Outcome]:
    """Do the work for each picture, in order. Decoding and filters run beside one another."""
    with (
        ThreadPoolExecutor(THREADS) as pool,
        progress.track("pictures", len(paths), " files") as advance,
    ):
        for start in range(0, len(paths), FILES_A_BATCH):
            batch = paths[start : start + FILES_A_BATCH]
            if batch[0].is_file() and batch[0].stat().st_size > SMALL_FILE_BYTES:
                yield from pool.map(work, batch)
            else:
                yield from map(work, batch)
            advance(len(batch))


def _to_grey(picture: Image.Image) -> Array:
    if picture.mode.startswith("I") or picture.mode == "F":
        return _from_deep_grey(picture)
    if picture.has_transparency_data:
        return _from_transparent(picture)
    return np.asarray(picture.convert("L"), np.float32)


def _from_deep_grey(picture: Image.Image) -> Array:
    """16-bit and float pictures do not say what white is, so their brightest pixel decides."""
    values = np.nan_to_num(np.asarray(picture, np.float32))
    white = 255
    if values.max() > 255:
        white = 65535
    elif values.max() <= 1:
        white = 1
    return np.asarray(np.clip(values * (255 / white), 0, 255))


def _from_transparent(picture: Image.Image) -> Array:
    channels = np.asarray(picture.convert("RGBA").convert("LA"), np.float32)
    grey, alpha = channels[..., 0], channels[..., 1]
    opaque = grey[alpha >= alpha.max() / 2]
    ground = np.median(opaque)
    if np.ptp(opaque) < 64:  # all that is drawn is ink, so it needs a ground that contrasts
        ground = 255 if ground < 128 else 0
    return np.asarray(ground + (grey - ground) * (alpha / 255))
