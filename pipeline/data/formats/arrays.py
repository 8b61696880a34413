"""Images and labels as raw arrays behind a header, as IDX and NPY files hold them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from pipeline.data.examples import CHUNK_PIXELS, MAX_BYTES, check_size
from pipeline.data.pixels import square_shape, to_bytes
from pipeline.errors import Problem
from pipeline.files import Array

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
MAX_ROW_BYTES = 2**22


@dataclass(frozen=True)
class ArrayStream:
    """An array whose header has been read, and whose values have not."""

    where: str
    file: IO[bytes]
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    fortran_order: bool = False

    def read_images(self) -> Array:
        """uint8 (examples, height, width), from rows, images, or images with channels."""
        sides = self.shape[1:]
        chunks = self._chunks()
        if len(sides) == 3 and sides[2] == 3:
            sides = sides[:2]
            chunks = (_to_grey(chunk) for chunk in chunks)
        elif len(sides) == 3:
            sides = tuple(side for side in sides if side != 1)
        if len(sides) not in (1, 2) or self.dtype.kind not in "buif":
            raise Problem(
                f"{self.where} holds {self.dtype} in the shape {self.shape}. Images should be "
                "numbers in the shape (examples, height, width)."
            )
        pixels = to_bytes(self.where, chunks, lambda row: f"image {row + 1}")
        if len(sides) == 1:
            sides = square_shape(self.where, sides[0])
        return pixels.reshape(-1, *sides)

    def read_rows(self) -> Array:
        """(rows, values), as they are stored."""
        return np.concatenate(list(self._chunks()))

    def _chunks(self) -> Iterator[Array]:
        """(rows, values) arrays. Memory follows the bytes that arrive, not the header's claim."""
        check_size(self.where, self.shape or (0,))
        width = math.prod(self.shape[1:])
        row_bytes = width * self.dtype.itemsize
        if not self.shape or min(self.shape) < 1 or not 0 < row_bytes < MAX_ROW_BYTES:
            raise Problem(f"{self.where} has the shape {self.shape}. Give it one row an image.")

        rows = self.shape[0]
        rows_a_chunk = rows if self.fortran_order else max(1, CHUNK_PIXELS // row_bytes)
        if rows_a_chunk * row_bytes > MAX_BYTES:
            raise Problem(f"{self.where} is too large in Fortran order. Save it in C order.")
        for start in range(0, rows, rows_a_chunk):
            wanted_bytes = min(rows_a_chunk, rows - start) * row_bytes
            content = self.file.read(wanted_bytes)
            if len(content) < wanted_bytes:
                last_row = start + len(content) // row_bytes + 1
                raise Problem(
                    f"{self.where} is cut off in row {last_row:,} of {rows:,}. Fetch it again."
                )
            values = np.frombuffer(content, self.dtype)
            if self.fortran_order:
                values = values.reshape(self.shape, order="F")
            yield values.reshape(-1, width)
        if self.file.read(1):
            raise Problem(f"{self.where} holds more than its header says. Fetch it again.")


def _to_grey(chunk: Array) -> Array:
    colours = chunk.reshape(len(chunk), -1, 3)
    low, high = colours.min(axis=2), colours.max(axis=2)
    grey = np.clip(colours @ LUMA, low, high)
    # Keep a channel that is out of range, so that the range check still finds it.
    grey = np.where(high > 255, high, grey)
    return np.where(low < 0, low, grey)
