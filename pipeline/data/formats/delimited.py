"""Read CSV and TSV files as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import pandas as pd

from pipeline.data.archives import open_unpacked
from pipeline.data.formats import columns
from pipeline.data.formats.frames import SAMPLE_ROWS, Frames, Row, damaged
from pipeline.data.labels import is_number
from pipeline.errors import Problem

DELIMITERS = "\t;|,"
MAX_LINE_LENGTH = 2**24

RowTest = Callable[[Row], bool]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal: str
    skipped_lines: int  # a title and the header
    width: int  # cells in a row of data
    widest: int  # cells in the sample's longest line, including empty ones


@contextmanager
def open_frames(path: Path, is_header: RowTest = columns.names_a_label) -> Iterator[Frames]:
    """`is_header` recognises a row that is certainly the header, whatever lies above it."""
    csv.field_size_limit(MAX_LINE_LENGTH)  # One cell can hold a whole image.
    with _errors_explained(path), open_unpacked(path) as content:
        text = io.TextIOWrapper(content, "utf-8-sig")
        lines = [text.readline(MAX_LINE_LENGTH) for _ in range(SAMPLE_ROWS)]
        dialect, header, sample = _read_start(path, lines, is_header)
        chunks = partial(_chunks, path, text, dialect)
        yield Frames(path, header, dialect.width, sample, chunks, "{}:{}", "line {}")


@contextmanager
def _errors_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise Problem(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        if match := re.match(r"Expected \d+ fields in line (\d+)", cause):
            raise _too_many_cells(path, match[1]) from error
        raise damaged(path, cause) from error


def _read_start(
    path: Path, lines: list[str], is_header: RowTest
) -> tuple[Dialect, Row | None, list[Row]]:
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    delimiter = max(DELIMITERS, key=lambda mark: _agreeing_lines(unquoted, mark))
    rows = {number: _split_line(line, delimiter) for number, line in enumerate(lines)}
    rows = {number: row for number, row in rows.items() if row}
    if not rows:
        raise Problem(f"{path} is empty. Save one example per row in it.")

    lengths = [len(row) for row in rows.values()]
    width = Counter(n for n in lengths if 2 * n > max(lengths)).most_common(1)[0][0]

    def is_title(row: Row) -> bool:
        """Return whether a row is short and has words. A short row of data is refused later."""
        return 2 * len(row) <= width and not all(map(columns.is_data, row))

    start = next(number for number, row in rows.items() if not is_title(row))
    start = next((number for number in rows if is_header(rows[number])), start)
    header = rows[start] if columns.is_header(rows[start]) else None
    if header:
        start += 1
        width = len(header)

    sample = [row for number, row in rows.items() if number >= start]
    has_decimal_commas = delimiter != "," and any(
        "," in cell and is_number(cell) for row in sample for cell in row[1:-1]
    )
    dialect = Dialect(
        delimiter=delimiter,
        decimal="," if has_decimal_commas else ".",
        skipped_lines=start,
        width=width,
        widest=max(width, *(line.count(delimiter) + 1 for line in unquoted)),
    )
    return dialect, header, sample


def _agreeing_lines(lines: list[str], delimiter: str) -> int:
    """Count the lines that this delimiter splits into the most common number of cells."""
    counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
    return max(counts.values(), default=0)


def _split_line(line: str, delimiter: str) -> Row:
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    while row and not row[-1].strip():
        row.pop()
    return row


def _chunks(
    path: Path, text: IO[str], dialect: Dialect, rows: int, text_columns: Collection[int]
) -> Iterator[pd.DataFrame]:
    text.seek(0)
    reader = pd.read_csv(
        text,
        sep=dialect.delimiter,
        decimal=dialect.decimal,
        skiprows=dialect.skipped_lines,
        names=range(dialect.widest + 1),  # The extra column detects a row that is too long.
        dtype=dict.fromkeys(text_columns, str),
        na_values=[""],
        keep_default_na=False,  # NA and None can be classes.
        skip_blank_lines=False,  # The index must count every line.
        skipinitialspace=True,
        low_memory=False,
        chunksize=rows,
    )
    for frame in reader:
        frame.index += dialect.skipped_lines + 1
        is_too_long = frame.iloc[:, dialect.width :].notna().any(axis=1)
        if is_too_long.any():
            raise _too_many_cells(path, is_too_long.idxmax())
        if frame[0].isna().any():  # Checking every column would take a fifth of the time.
            frame = frame.dropna(how="all")
        if len(frame):
            yield frame


def _too_many_cells(path: Path, line: object) -> Problem:
    return Problem(
        f"{path}, line {line}: this row has more cells than the others. Remove the extra ones."
    )
