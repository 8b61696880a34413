"""Picture files as grey images, and folders of them with one folder a class."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps

from pipeline.console import Problem, note, progress
from pipeline.data import handwriting
from pipeline.data.examples import SPLIT_WORDS, Examples, check_size, split_named
from pipeline.files import Array

SUFFIXES = r"\.(png|jpe?g|jfif|bmp|gif|tiff?|webp|p[bgp]m|avif|heic)"
SMALL = 64  # pictures of one size up to this are a finished data set
LARGEST = 128  # other pictures are shrunk to fit this
Shape = tuple[int, int]
T = TypeVar("T")

# Phones pass the size that Pillow warns at. It still refuses twice that.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


def is_picture(path: Path) -> bool:
    return re.fullmatch(SUFFIXES, path.suffix.lower()) is not None


def load(path: Path) -> Array:
    """float32 (height, width) from 0 to 255, upright, as a viewer shows it."""
    try:
        with Image.open(path) as picture:
            picture.draft("L", (2 * handwriting.WORKING_SIDE,) * 2)  # JPEG can decode less
            ImageOps.exif_transpose(picture, in_place=True)
            return _grey(picture)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition(" file '")[0]
        raise Problem(f"{path} cannot be read ({cause}). Save it as PNG or JPEG.") from error


def _grey(picture: Image.Image) -> Array:
    if picture.mode.startswith("I") or picture.mode == "F":
        values = np.nan_to_num(np.asarray(picture, np.float32))
        top = 65535 if values.max() > 255 else 1 if values.max() <= 1 else 255
        return np.asarray(np.clip(values * (255 / top), 0, 255))
    if not picture.has_transparency_data:
        return np.asarray(picture.convert("L"), np.float32)
    grey, alpha = np.moveaxis(np.asarray(picture.convert("RGBA").convert("LA"), np.float32), 2, 0)
    solid = grey[alpha >= alpha.max() / 2]
    ground = np.median(solid)
    if np.ptp(solid) < 64:  # all that is drawn is ink, so it needs a ground that contrasts
        ground = 255 if ground < 128 else 0
    flat: Array = ground + (grey - ground) * (alpha / 255)
    return flat


def prepare(path: Path, shape: Shape, is_handwriting: bool) -> Array:
    """uint8 (height, width): the picture as a model of this data should see it."""
    grey = load(path)
    if is_handwriting and not (grey.shape == shape and _has_black_ground(grey)):
        if (image := handwriting.prepare(grey, shape)) is None:
            raise Problem(f"{path} is blank: no ink stands out. Replace or remove it.")
        return image
    if grey.shape != shape:
        grey = np.asarray(Image.fromarray(grey).resize(shape[::-1], Image.Resampling.HAMMING))
    return np.rint(grey).astype(np.uint8)


def _has_black_ground(grey: Array) -> bool:
    return bool(np.median(handwriting.border(grey)) < 8)


def each(work: Callable[[Path], T], paths: list[Path]) -> Iterator[T]:
    """Do the work for each picture, in order. Decoding and filters run beside one another."""
    with ThreadPoolExecutor(4) as pool, progress("pictures", len(paths), " files") as advance:
        for start in range(0, len(paths), 128):
            batch = paths[start : start + 128]
            large = batch[0].is_file() and batch[0].stat().st_size > 4096  # else threads only cost
            yield from pool.map(work, batch) if large else map(work, batch)
            advance(len(batch))


def read_folder(folder: Path, paths: list[Path]) -> dict[str, Examples]:
    members: dict[str, list[Path]] = {}
    for path in paths:
        *above, label = path.relative_to(folder).parent.parts
        if not any(label.lower() in words for words in SPLIT_WORDS.values()) or above:
            members.setdefault(split_named("/".join(above)) or "train", []).append(path)
    if not members:
        raise Problem(f"{folder} has no class folders. Put each class's pictures in its own.")
    if unlabelled := len(paths) - sum(map(len, members.values())):
        note(f"{folder}: passing over {unlabelled:,} pictures that are in no class folder")
    shape, is_handwriting = _choose_form([path for split in members.values() for path in split])
    check_size(str(folder), (len(paths), *shape))
    if is_handwriting:
        note(f"{folder}: preparing the pictures as handwriting")
    splits = {}
    for split, found in members.items():
        prepared = each(lambda path: prepare(path, shape, is_handwriting), found)
        images = np.fromiter(prepared, np.dtype((np.uint8, shape)), len(found))
        labels = np.array([path.parent.name for path in found])
        splits[split] = Examples(f"{folder} ({split})", images, labels)
    return splits


def _choose_form(paths: list[Path]) -> tuple[Shape, bool]:
    """The image size, and whether to prepare handwriting, judged from an even sample."""
    sample = paths[:: max(1, len(paths) // 40)]
    shapes = Counter(grey.shape for grey in map(load, sample))
    usual = shapes.most_common(1)[0][0]
    finished = len(shapes) == 1 and max(usual) <= SMALL
    if not finished and np.mean([handwriting.is_on_paper(load(path)) for path in sample]) > 0.7:
        return (handwriting.SIDE, handwriting.SIDE), True
    scale = min(1, LARGEST / max(usual))
    shape = max(1, round(usual[0] * scale)), max(1, round(usual[1] * scale))
    return shape, finished and handwriting.resembles_mnist(np.stack([*map(load, sample)]))
