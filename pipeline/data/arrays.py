"""Images and labels as raw arrays behind a header, as IDX and NPY files hold them."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from typing import IO, Any

import numpy as np

from pipeline.console import Problem
from pipeline.data.examples import CHUNK, MAX_BYTES, check_size, nth_image, square, to_bytes
from pipeline.files import Array

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
MAX_ROW = 2**22  # values in one image


@contextmanager
def unpacking(where: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, zipfile.BadZipFile, OSError) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the archive's
            raise
        raise Problem(f"{where} is cut off or damaged ({error}). Fetch it again.") from error


@dataclass(frozen=True)
class Stream:
    """An array whose header has been read, and whose values have not."""

    where: str
    file: IO[bytes]
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    by_column: bool = False

    def chunks(self) -> Iterator[Array]:
        """(rows, values) arrays. Memory follows the bytes that arrive, not the header's claim."""
        check_size(self.where, self.shape or (0,))
        width = prod(self.shape[1:])
        if not self.shape or min(self.shape) < 1 or not 0 < width * self.dtype.itemsize < MAX_ROW:
            raise Problem(f"{self.where} has the shape {self.shape}. Give it one row an image.")
        count, size = self.shape[0], width * self.dtype.itemsize
        rows = count if self.by_column else max(1, CHUNK // size)
        if rows * size > MAX_BYTES:
            raise Problem(f"{self.where} is too large in Fortran order. Save it in C order.")
        for start in range(0, count, rows):
            wanted = min(rows, count - start) * size
            content = self.file.read(wanted)
            if len(content) < wanted:
                raise Problem(
                    f"{self.where} is cut off in row {start + len(content) // size + 1:,} of "
                    f"{count:,}. Fetch it again."
                )
            values = np.frombuffer(content, self.dtype)
            if self.by_column:
                values = values.reshape(self.shape, order="F")
            yield values.reshape(-1, width)
        if self.file.read(1):
            raise Problem(f"{self.where} holds more than its header says. Fetch it again.")

    def images(self) -> Array:
        """uint8 (examples, height, width), from rows, images, or images with channels."""
        sides, chunks = self.shape[1:], self.chunks()
        if len(sides) == 3 and sides[2] == 3:
            sides = sides[:2]
            chunks = (_grey(chunk) for chunk in chunks)
        elif len(sides) == 3:
            sides = tuple(side for side in sides if side != 1)
        if len(sides) not in (1, 2) or self.dtype.kind not in "buif":
            raise Problem(
                f"{self.where} holds {self.dtype} in the shape {self.shape}. Images should be "
                "numbers in the shape (examples, height, width)."
            )
        pixels = to_bytes(self.where, chunks, nth_image)
        return pixels.reshape(-1, *(sides if len(sides) == 2 else square(self.where, sides[0])))

    def table(self) -> Array:
        return np.concatenate(list(self.chunks()))


def _grey(chunk: Array) -> Array:
    colours = chunk.reshape(len(chunk), -1, 3)
    low, high = colours.min(axis=2), colours.max(axis=2)
    grey = np.clip(colours @ LUMA, low, high)
    return np.where(low < 0, low, np.where(high > 255, high, grey))  # a bad value stays in sight
