"""An open table, which looks the same for every file format."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import Problem

SAMPLE_ROWS = 200  # A table's layout is detected from this many rows.

Row = list[Any]  # Cells are text. In Parquet, they can also be arrays or encoded pictures.


@dataclass(frozen=True)
class Frames:
    path: Path
    header: list[str] | None
    width: int
    sample: list[Row]
    # This takes the rows per chunk and the columns to read as text. A chunk's columns are numbered
    # from 0, and its index holds each row's number in the file.
    chunks: Callable[[int, Collection[int]], Iterator[pd.DataFrame]]
    row_format: str  # formats a row's name from the file's name and the row's number
    place_format: str  # formats a row's number for a message
    class_names: dict[str, list[str]] = field(default_factory=dict)  # by column, if it has them

    def cells(self, column: int) -> list[Any]:
        """Return the column's non-empty cells in the sample."""
        cells = [row[column] for row in self.sample if column < len(row)]
        return [cell for cell in cells if not isinstance(cell, str) or cell.strip()]

    def column_name(self, column: int) -> str:
        return self.header[column].strip() if self.header else f"column {column + 1}"

    def fault(self, row_number: int, message: str) -> Problem:
        return Problem(f"{self.path}, {self.place_format.format(row_number)}: {message}")


def damaged(path: Path, cause: object) -> Problem:
    return Problem(f"{path} is cut off or damaged ({cause}). Save it again.")
