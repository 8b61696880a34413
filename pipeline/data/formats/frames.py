"""What the CSV and Parquet readers hand over, and how that becomes images and labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline import progress
from pipeline.data.formats import columns
from pipeline.data.formats.columns import Columns
from pipeline.data.pixels import to_bytes
from pipeline.errors import Problem
from pipeline.files import Array


@dataclass(frozen=True)
class Table:
    images: Array  # uint8 (rows, height, width)
    labels: Array | None


@dataclass(frozen=True)
class Frames:
    """An open table's rows in chunks. Their index is the number that a message should cite."""

    path: Path
    columns: Columns
    row_word: str  # "line" or "row"
    chunks: Iterator[pd.DataFrame]

    def read(self) -> Table:
        label_parts, row_numbers = [], []

        def pixel_chunks() -> Iterator[Array]:
            for frame in self.chunks:
                row_numbers.append(frame.index.to_numpy())
                yield self._pixels(frame)
                if self.columns.label is not None:
                    label_parts.append(self._labels(frame))
                advance(len(frame))

        def name_row(row: int) -> str:
            return f"{self.row_word} {np.concatenate(row_numbers)[row]}"

        with progress.track(self.path.name, None, " rows") as advance:
            rows = to_bytes(str(self.path), pixel_chunks(), name_row)
        images = rows.reshape(-1, *self.columns.shape)
        if not label_parts:
            return Table(images, None)

        labels = np.concatenate(label_parts)
        if self.columns.label_is_guessed:  # look again: a sorted file's first rows tell nothing
            last_column = rows[:, -1].astype(str).tolist()
            columns.check_label_is_first(str(self.path), labels.tolist(), last_column)
        return Table(images, labels)

    def _pixels(self, frame: pd.DataFrame) -> Array:
        """float32, with NaN for each cell that is not a number."""
        block = frame.iloc[:, self.columns.pixels]
        with_text = [name for name, dtype in block.dtypes.items() if dtype.kind not in "iufb"]
        if with_text:
            block[with_text] = block[with_text].apply(pd.to_numeric, errors="coerce")
        return np.ascontiguousarray(block.to_numpy(np.float32, na_value=np.nan))

    def _labels(self, frame: pd.DataFrame) -> Array:
        column = frame.iloc[:, self.columns.label]
        is_missing = column.isna()
        if is_missing.any():
            raise Problem(
                f"{self.path}, {self.row_word} {is_missing.idxmax()}: the label is missing. "
                "Add it, or remove the row."
            )
        return np.asarray(column.to_numpy(str))


def damaged(path: Path, cause: object) -> Problem:
    return Problem(f"{path} is cut off or damaged ({cause}). Save it again.")
