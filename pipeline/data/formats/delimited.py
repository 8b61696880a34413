"""CSV and TSV as people and spreadsheets save them, with one image a row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pandas as pd

from pipeline.data.archives import open_unpacked
from pipeline.data.examples import CHUNK_PIXELS
from pipeline.data.formats import columns
from pipeline.data.formats.columns import Columns, Row
from pipeline.data.formats.frames import Frames, damaged
from pipeline.data.names import is_number
from pipeline.errors import Problem

DELIMITERS = "\t;|,"
MAX_LINE_LENGTH = 2**24


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str
    skipped_lines: int  # a title and the header
    width: int  # cells in a row of data
    widest: int  # cells in the longest line of the sample, the empty ones included
    columns: Columns


@contextmanager
def open_frames(path: Path) -> Iterator[Frames]:
    try:
        with open_unpacked(path) as content:
            text = io.TextIOWrapper(content, "utf-8-sig")
            lines = [text.readline(MAX_LINE_LENGTH) for _ in range(columns.SAMPLE_ROWS)]
            layout = _find_layout(path, lines)
            text.seek(0)
            yield Frames(path, layout.columns, "line", _chunks(path, text, layout))
    except UnicodeDecodeError as error:
        raise Problem(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        if match := re.match(r"Expected \d+ fields in line (\d+)", cause):
            raise _too_many_cells(path, match[1]) from error
        raise damaged(path, cause) from error


def _find_layout(path: Path, lines: list[str]) -> Layout:
    delimiter = max(DELIMITERS, key=lambda mark: sum(line.count(mark) > 2 for line in lines))
    rows = {number: _split_line(line, delimiter) for number, line in enumerate(lines)}
    rows = {number: row for number, row in rows.items() if row}
    if not rows:
        raise Problem(f"{path} is empty. Save one image a row in it.")

    lengths = [len(row) for row in rows.values()]
    width = Counter(n for n in lengths if 2 * n > max(lengths)).most_common(1)[0][0]

    def is_title(row: Row) -> bool:
        """Short, with words in it. A short row of numbers is data, and is refused later."""
        return 2 * len(row) <= width and not all(map(is_number, row))

    start = next(number for number, row in rows.items() if not is_title(row))
    header = rows[start] if columns.is_header(rows[start]) else None
    if header:
        start += 1
        width = len(header)

    sample = [row for number, row in rows.items() if number >= start]
    if header:
        table_columns = columns.from_header(str(path), header, sample)
    else:
        table_columns = columns.from_rows(str(path), sample, list(range(width)))
    has_decimal_commas = delimiter != "," and any("," in "".join(row[1:-1]) for row in sample)
    return Layout(
        delimiter=delimiter,
        decimal="," if has_decimal_commas else ".",
        skipped_lines=start,
        width=width,
        widest=max(width, *(line.count(delimiter) + 1 for line in lines)),
        columns=table_columns,
    )


def _split_line(line: str, delimiter: str) -> Row:
    """The line's cells, without the empty ones at its end."""
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    while row and not row[-1].strip():
        row.pop()
    return row


def _chunks(path: Path, text: IO[str], layout: Layout) -> Iterator[pd.DataFrame]:
    read_width = layout.widest + 1  # one more, in which a row that is too long shows
    label = layout.columns.label
    reader = pd.read_csv(
        text,
        sep=layout.delimiter,
        decimal=layout.decimal,
        skiprows=layout.skipped_lines,
        names=range(read_width),
        dtype={} if label is None else {label: str},
        na_values=[""],
        keep_default_na=False,  # NA and None can be classes
        skip_blank_lines=False,  # so that the index counts lines
        skipinitialspace=True,
        low_memory=False,
        chunksize=max(1, CHUNK_PIXELS // read_width),
    )
    for frame in reader:
        frame.index += layout.skipped_lines + 1
        is_too_long = frame.iloc[:, layout.width :].notna().any(axis=1)
        if is_too_long.any():
            raise _too_many_cells(path, is_too_long.idxmax())
        if frame[0].isna().any():  # looking at every column would cost a fifth of the time
            frame = frame.dropna(how="all")
        if len(frame):
            yield frame


def _too_many_cells(path: Path, line: object) -> Problem:
    return Problem(
        f"{path}, line {line}: this row has more cells than the others. Remove the extra ones."
    )
