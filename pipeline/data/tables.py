"""Tables with one image a row: CSV as people and spreadsheets save it, and Parquet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.console import Problem, note, progress
from pipeline.data import columns, idx
from pipeline.data.columns import Columns
from pipeline.data.examples import CHUNK, Examples, check_size, is_number, split_named, to_bytes
from pipeline.files import Array

SAMPLE_ROWS = 200
LONGEST_LINE = 2**24


@dataclass(frozen=True)
class Table:
    images: Array  # uint8 (rows, height, width)
    labels: Array | None


@dataclass(frozen=True)
class Frames:
    """A table's rows in chunks, with columns by position and an index that messages can cite."""

    columns: Columns
    unit: str
    chunks: Iterator[pd.DataFrame]


def read_all(source: Path, paths: list[Path]) -> dict[str, Examples]:
    """One table, or a folder's tables by the split in their names."""
    named = {path: split_named(str(path.relative_to(source))) for path in paths}
    if len(paths) > 1 and "train" not in named.values():
        raise Problem(f"{source} holds several tables, and none is named train. Rename one.")
    found: dict[str, Path] = {}
    for path, split in named.items():
        if len(paths) > 1 and split is None:
            note(f"Passing over {path}: its name has none of train, validation and test.")
        elif (first := found.setdefault(split or "train", path)) != path:
            raise Problem(f"{first} and {path} both look like the {split} split. Keep one.")
    splits = {}
    for split, path in found.items():
        with _frames(path) as frames:
            if frames.columns.label is not None:
                table = _collect(path, frames)
                assert table.labels is not None
                splits[split] = Examples(str(path), table.images, table.labels)
            elif split == "test" and len(found) > 1:
                note(f"{path} has no labels, so the test split is drawn from the training rows.")
            else:
                raise Problem(f"{path} has no label column. Add one named `label`.")
    return splits


def read(path: Path) -> Table:
    with _frames(path) as frames:
        return _collect(path, frames)


def _collect(path: Path, frames: Frames) -> Table:
    layout, labels, places = frames.columns, [], []

    def pixels() -> Iterator[Array]:
        for frame in frames.chunks:
            block = frame.iloc[:, layout.pixels]
            words = [name for name, kind in block.dtypes.items() if kind.kind not in "iufb"]
            if words:
                block[words] = block[words].apply(pd.to_numeric, errors="coerce")
            places.append(frame.index.to_numpy())
            yield np.ascontiguousarray(block.to_numpy(np.float32, na_value=np.nan))
            if layout.label is not None:
                column = frame.iloc[:, layout.label]
                if column.isna().any():
                    raise Problem(
                        f"{path}, {frames.unit} {column.isna().idxmax()}: the label is missing. "
                        "Add it, or remove the row."
                    )
                labels.append(column.to_numpy(str))
            advance(len(frame))

    with progress(path.name, None, " rows") as advance:
        images = to_bytes(
            str(path), pixels(), lambda row: f"{frames.unit} {np.concatenate(places)[row]}"
        )
    found = np.concatenate(labels) if labels else None
    if layout.is_guess and found is not None:  # again: a sorted file's first rows tell nothing
        columns.check_label_is_first(str(path), found.tolist(), images[:, -1].astype(str).tolist())
    return Table(images.reshape(-1, *layout.shape), found)


@contextmanager
def _frames(path: Path) -> Iterator[Frames]:
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
                yield _parquet(path, file)
        else:
            with idx.unpacked(path) as content:
                yield _csv(path, io.TextIOWrapper(content, "utf-8-sig"))
    except UnicodeDecodeError as error:
        raise Problem(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (pd.errors.ParserError, csv.Error, pa.ArrowException) as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        if line := re.match(r"Expected \d+ fields in line (\d+)", cause):
            raise Problem(_too_long(path, line[1])) from error
        raise Problem(f"{path} is cut off or damaged ({cause}). Save it again.") from error


def _parquet(path: Path, file: pq.ParquetFile) -> Frames:
    names = file.schema_arrow.names
    check_size(str(path), (file.metadata.num_rows, len(names)))

    def chunks(rows: int) -> Iterator[pd.DataFrame]:
        done = 0
        for batch in file.iter_batches(rows):
            frame = batch.to_pandas(ignore_metadata=True)
            yield frame.set_axis(np.arange(len(frame)) + done + 1)
            done += len(frame)

    sample = next(chunks(SAMPLE_ROWS), pd.DataFrame()).to_numpy(str).tolist()
    return Frames(_columns(path, names, sample), "row", chunks(max(1, CHUNK // len(names))))


def _csv(path: Path, text: IO[str]) -> Frames:
    lines = list(islice(iter(lambda: text.readline(LONGEST_LINE), ""), SAMPLE_ROWS))
    delimiter = max("\t;|,", key=lambda mark: sum(line.count(mark) > 2 for line in lines))
    rows = {
        n: next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        for n, line in enumerate(lines)
    }
    rows = {n: _trimmed(row) for n, row in rows.items() if _trimmed(row)}
    if not rows:
        raise Problem(f"{path} is empty. Save one image a row in it.")
    width = Counter(
        len(row) for row in rows.values() if 2 * len(row) > max(map(len, rows.values()))
    ).most_common(1)[0][0]
    # A title is short and has words in it. A short row of numbers is data, and is refused later.
    start = next(n for n, row in rows.items() if 2 * len(row) > width or all(map(is_number, row)))
    header = rows[start] if columns.is_header(rows[start]) else None
    if header:
        start, width = start + 1, len(header)
    sample = [row for n, row in rows.items() if n >= start]
    layout = _columns(path, header, sample, width)
    commas = delimiter != "," and any("," in "".join(row[1:-1]) for row in sample)
    room = max(width, *(line.count(delimiter) + 1 for line in lines)) + 1

    def chunks() -> Iterator[pd.DataFrame]:
        text.seek(0)
        reader = pd.read_csv(
            text,
            sep=delimiter,
            decimal="," if commas else ".",
            skiprows=start,
            names=range(room),
            dtype={} if layout.label is None else {layout.label: str},
            na_values=[""],
            keep_default_na=False,  # NA and None can be classes
            skip_blank_lines=False,  # so that the index counts lines
            skipinitialspace=True,
            low_memory=False,
            chunksize=max(1, CHUNK // room),
        )
        for frame in reader:
            frame.index += start + 1
            if (extra := frame.iloc[:, width:].notna().any(axis=1)).any():
                raise Problem(_too_long(path, extra.idxmax()))
            if frame[0].isna().any():  # looking at every column would cost a fifth of the time
                frame = frame.dropna(how="all")
            if len(frame):
                yield frame

    return Frames(layout, "line", chunks())


def _columns(
    path: Path, header: list[str] | None, sample: list[list[str]], width: int = 0
) -> Columns:
    if header is None:
        return columns.from_rows(str(path), sample, list(range(width)))
    named = [
        i for i, name in enumerate(header) if not re.fullmatch(columns.INDEX, name.strip().lower())
    ]
    if named and all(is_number(header[i]) for i in named):  # numbers name nothing
        return columns.from_rows(str(path), sample, named)
    return columns.from_header(str(path), header)


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)]


def _too_long(path: Path, line: object) -> str:
    return f"{path}, line {line}: this row has more cells than the others. Remove the extra ones."
