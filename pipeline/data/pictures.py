"""Decode a picture file as a viewer would show it."""

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from pipeline import files
from pipeline.data.examples import Picture
from pipeline.errors import Problem
from pipeline.files import Array

SUFFIX = re.compile(r"\.(png|jpe?g|jfif|bmp|gif|tiff?|webp|p[bgpn]m|avif|hei[cf])$", re.IGNORECASE)
DECODED_SIDE = 640  # A large JPEG is decoded at a fraction of its size, but at least this.
DEEP_WHITES = (1, 255, 1023, 4095, 16383, 65535)  # for floats, and for 8 to 16 bits
LFS_POINTER = b"version https://git-lfs"
ID = np.dtype("S16")


class Unusable(Problem):
    """A picture cannot be used. The message is written to follow the picture's name."""


class TooLarge(Unusable):
    @classmethod
    def over(cls, megapixels: int) -> Self:
        return cls(f"is over the limit of {megapixels} megapixels. Save it smaller")


@dataclass(frozen=True)
class Decoded:
    pixels: Array  # uint8 (height, width), with 3 channels only if they differ
    peak: float = 0  # the brightest value, if the picture's format does not define white


def is_picture(name: str) -> bool:
    return SUFFIX.search(name) is not None


def decode(picture: Picture | bytes, white: int = 0, min_side: int = DECODED_SIDE) -> Decoded:
    """Decode to uint8. 16-bit and float pictures are scaled by `white`, unless they exceed it."""
    content = picture if isinstance(picture, bytes) else _read(picture)
    with _opened(content, min_side) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I") or image.mode == "F":
            return _from_deep_grey(image, white)
        return Decoded(without_equal_channels(_fill_transparency(image)))


def check_size(content: bytes, megapixels: int) -> None:
    """Refuse a picture that is too large, reading only its header."""
    try:
        with _opened(content, DECODED_SIDE) as image:
            is_too_large = image.width * image.height > megapixels * 10**6
    except TooLarge:
        is_too_large = True
    if is_too_large:
        raise TooLarge.over(megapixels)


def identify(pixels: Array) -> bytes:
    """Return an example's id, which is the same in every lossless format, grey or RGB."""
    return digest(without_equal_channels(pixels))


def digest(pixels: Array) -> bytes:
    return hashlib.sha256(pixels.tobytes()).digest()[: ID.itemsize]


def without_equal_channels(pixels: Array) -> Array:
    if pixels.ndim == 2:
        return pixels
    for part in (pixels[len(pixels) // 2], pixels):  # One row is enough to detect most colour.
        if (part[..., 0] != part[..., 1]).any() or (part[..., 0] != part[..., 2]).any():
            return pixels
    return pixels[..., 0]


def to_grey(pixels: Array) -> Array:
    return pixels if pixels.ndim == 2 else np.asarray(Image.fromarray(pixels).convert("L"))


def has_colour(pixels: Array) -> bool:
    """Return whether there is more colour than the tint that compression leaves on grey."""
    if pixels.ndim == 2:
        return False
    stride = 1 + max(pixels.shape) // 48
    sample = pixels[::stride, ::stride].astype(np.int16)
    return bool(np.abs(sample[..., ::2] - sample[..., 1:2]).max() > 8)


def deep_white(peak: float) -> int:
    return next((white for white in DEEP_WHITES if peak <= white), DEEP_WHITES[-1])


def _read(picture: Picture) -> bytes:
    try:
        with open(picture.path, "rb") as file:
            file.seek(picture.offset)
            content = file.read(picture.length)
    except OSError as error:
        raise Unusable(f"cannot be read ({error.strerror})") from error
    if picture.digest and picture.digest != files.sha256(content):
        # The cache would store these pixels under the old content's digest.
        raise Unusable("was saved while it was being read")
    return content


@contextmanager
def _opened(content: bytes, min_side: int) -> Iterator[Image.Image]:
    """Open a picture and explain Pillow's errors, including those of lazy decoding in the block."""
    _register_heif()
    try:
        with Image.open(io.BytesIO(content)) as image:
            image.draft(None, (min_side, min_side))
            yield image
    except Image.DecompressionBombError as error:
        raise TooLarge.over(2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise Unusable(_explain(error, content)) from error


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False)


def _explain(error: Exception, content: bytes) -> str:
    if content.startswith(LFS_POINTER):
        return "is a Git LFS pointer, and not the picture. Run `git lfs pull`"
    if isinstance(error, UnidentifiedImageError):
        return "cannot be read (it is damaged, or not a picture)"
    return f"cannot be read ({str(error).strip()})"


def _from_deep_grey(image: Image.Image, white: int) -> Decoded:
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0)
    peak = float(values.max())
    is_fractions = image.mode == "F" and peak <= 1
    if peak > white or is_fractions:
        white = deep_white(peak)
    scaled = np.clip(values * (255 / max(1, white)), 0, 255)
    return Decoded(np.rint(scaled).astype(np.uint8), peak)


def _fill_transparency(image: Image.Image) -> Array:
    """Return grey or RGB pixels, with a background behind any transparent parts."""
    if not image.has_transparency_data:
        mode = "L" if image.mode in ("1", "L") else "RGB"
        return np.asarray(image if image.mode == mode else image.convert(mode))

    image = image.convert("RGBA")
    grey, alpha = np.asarray(image.convert("L")), np.asarray(image.getchannel("A"))
    opaque = grey[alpha >= alpha.max() / 2]
    background = round(float(np.median(opaque)))
    if np.ptp(opaque) < 64:  # Only ink is drawn, so the background must contrast with it.
        background = 255 if background < 128 else 0
    filled = Image.new("RGB", image.size, (background, background, background))
    filled.paste(image, mask=image)
    return np.asarray(filled)
