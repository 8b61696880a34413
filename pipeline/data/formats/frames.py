"""An open table, whatever its file's format."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import Problem

SAMPLE_ROWS = 200  # that a table's layout is judged from

Row = list[Any]  # text. From Parquet, a cell can also be an array, or a picture's bytes


@dataclass(frozen=True)
class Frames:
    path: Path
    header: list[str] | None
    width: int
    sample: list[Row]
    # Takes the rows a chunk, and the columns to keep as text. A chunk's columns are numbered
    # from 0, and its index holds each row's number in the file.
    chunks: Callable[[int, Collection[int]], Iterator[pd.DataFrame]]
    row_format: str  # of a row's name, from its file's name and its number
    place_format: str  # of a row's place in a message, from its number
    class_names: dict[str, list[str]] = field(default_factory=dict)  # by column, if it has them

    def cells(self, column: int) -> list[Any]:
        """Those of the sample that are not empty."""
        cells = [row[column] for row in self.sample if column < len(row)]
        return [cell for cell in cells if not isinstance(cell, str) or cell.strip()]

    def column_name(self, column: int) -> str:
        return self.header[column].strip() if self.header else f"column {column + 1}"

    def fault(self, row_number: int, message: str) -> Problem:
        return Problem(f"{self.path}, {self.place_format.format(row_number)}: {message}")


def damaged(path: Path, cause: object) -> Problem:
    return Problem(f"{path} is cut off or damaged ({cause}). Save it again.")
