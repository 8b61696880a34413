"""Read the raw arrays that follow the header in IDX and NPY files."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from pipeline.data.examples import CHUNK_PIXELS, MAX_BYTES, check_size
from pipeline.data.pixels import as_images, to_bytes
from pipeline.errors import Problem
from pipeline.files import Array

MAX_ROW_BYTES = 2**22


@dataclass(frozen=True)
class ArrayStream:
    """An array whose header has been read, but whose values have not."""

    where: str
    file: IO[bytes]
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    fortran_order: bool = False

    def read_images(self) -> Array:
        """Read the images as uint8 (examples, height, width), with a last axis if RGB."""
        if len(self.shape) < 2 or self.dtype.kind not in "buif":
            raise Problem(
                f"{self.where} holds {self.dtype} in the shape {self.shape}. Images should be "
                "numbers in the shape (examples, height, width)."
            )
        rows = to_bytes(self.where, self._chunks(), lambda row: f"image [{row}]")
        return as_images(self.where, rows, self.shape[1:])

    def read_rows(self) -> Array:
        """Read the array as (rows, values), in its stored dtype."""
        return np.concatenate(list(self._chunks()))

    def _chunks(self) -> Iterator[Array]:
        """Yield (rows, values) chunks, so that a false header cannot exhaust memory."""
        check_size(self.where, self.shape or (0,))
        width = math.prod(self.shape[1:])
        row_bytes = width * self.dtype.itemsize
        if not self.shape or min(self.shape) < 1 or not 0 < row_bytes < MAX_ROW_BYTES:
            raise Problem(f"{self.where} has the shape {self.shape}. Give it one row per image.")

        rows = self.shape[0]
        rows_per_chunk = rows if self.fortran_order else max(1, CHUNK_PIXELS // row_bytes)
        if rows_per_chunk * row_bytes > MAX_BYTES:
            raise Problem(f"{self.where} is too large in Fortran order. Save it in C order.")
        for start in range(0, rows, rows_per_chunk):
            wanted_bytes = min(rows_per_chunk, rows - start) * row_bytes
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
