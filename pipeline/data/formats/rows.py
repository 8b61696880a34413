"""Read a table's rows, once its layout is known."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline import files, progress
from pipeline.data import labels
from pipeline.data.examples import CHUNK_PIXELS, Images, Picture, as_names
from pipeline.data.formats import class_maps, columns
from pipeline.data.formats.columns import Layout
from pipeline.data.formats.frames import Frames
from pipeline.data.names import split_named
from pipeline.data.pixels import as_images, to_bytes
from pipeline.errors import Problem
from pipeline.files import Array

PICTURES_PER_CHUNK = 100
NAMES_PER_CHUNK = 10_000


@dataclass(frozen=True)
class Rows:
    images: Images  # For a table of file names, each Picture's path is the cell's text.
    names: Array
    labels: Array | None  # as they were written
    splits: Array | None


def read(table: Frames, layout: Layout, name: str, scratch: Path) -> Rows:
    """Read the rows, and name them after the file `name`. Embedded pictures go into `scratch`."""
    has_labels = bool(layout.labels) and not layout.is_ambiguous
    text_columns = [*layout.labels, *([] if layout.split is None else [layout.split])]
    if layout.kind != "pixels":
        text_columns += layout.images
    numbers: list[Array] = []
    label_parts: list[Array] = []
    split_parts: list[Array] = []

    def image_cells() -> Iterator[pd.DataFrame]:
        with progress.track(table.path.name, None, " rows") as advance:
            for frame in table.chunks(_rows_per_chunk(table, layout), text_columns):
                numbers.append(frame.index.to_numpy())
                yield frame.iloc[:, layout.images]
                if has_labels:
                    label_parts.append(_labels(table, frame.iloc[:, layout.labels]))
                if layout.split is not None:
                    split_parts.append(_splits(table, frame[layout.split]))
                advance(len(frame))

    images: Images
    if layout.kind == "file names":
        images = [
            Picture(cell.strip())
            for cells in image_cells()
            for cell in _require_cells(table, cells)
        ]
    elif layout.kind == "pictures":
        images = _write_pictures(table, image_cells(), scratch)
    else:
        images = _read_pixels(table, layout, image_cells(), numbers)

    written = np.concatenate(label_parts) if has_labels else None
    if layout.label_is_guessed and written is not None and isinstance(images, np.ndarray):
        # Check again with all the rows, because a sorted file's first rows share one label.
        last_column = images[:, -1, -1].astype(str).tolist()
        columns.check_label_is_first(str(table.path), written.tolist(), last_column)
    names = as_names(table.row_format.format(name, n) for n in np.concatenate(numbers).tolist())
    return Rows(images, names, written, np.concatenate(split_parts) if split_parts else None)


def _rows_per_chunk(table: Frames, layout: Layout) -> int:
    if layout.kind == "pictures":
        return PICTURES_PER_CHUNK
    values_per_row = table.width
    if layout.kind == "lists":
        values_per_row += _first_list(table, layout).size
    return min(NAMES_PER_CHUNK, max(1, CHUNK_PIXELS // values_per_row))


def _read_pixels(
    table: Frames, layout: Layout, chunks: Iterator[pd.DataFrame], numbers: list[Array]
) -> Array:
    def place(row: int) -> str:
        return table.place_format.format(np.concatenate(numbers)[row])

    where = str(table.path)
    if layout.shape:
        sides: tuple[int, ...] = layout.shape
        values = (_as_numbers(cells) for cells in chunks)
    else:
        sides = _first_list(table, layout).shape
        values = (_stack_lists(table, cells, sides) for cells in chunks)
    return class_maps.upright(table.path, as_images(where, to_bytes(where, values, place), sides))


def _as_numbers(block: pd.DataFrame) -> Array:
    """Convert to float32, with NaN for each cell that is not a number."""
    with_text = [name for name, dtype in block.dtypes.items() if dtype.kind not in "iufb"]
    if with_text:
        block[with_text] = block[with_text].apply(pd.to_numeric, errors="coerce")
    return np.ascontiguousarray(block.to_numpy(np.float32, na_value=np.nan))


def _first_list(table: Frames, layout: Layout) -> Array:
    first = _as_array(table.cells(layout.images[0])[0])
    if not first.size:
        raise Problem(
            f"{table.path}: the lists in {table.column_name(layout.images[0])} are not all "
            "numbers, as when NumPy shortens them with `...`. Save each with `.tolist()`."
        )
    return first


def _stack_lists(table: Frames, cells: pd.DataFrame, shape: tuple[int, ...]) -> Array:
    arrays = [_as_array(cell) for cell in _require_cells(table, cells)]
    for number, array in zip(cells.index, arrays, strict=True):
        if array.shape != shape:
            raise table.fault(
                number,
                f"this is not a list of {np.prod(shape):,} numbers, as the first is. Fix it.",
            )
    return np.stack(arrays).reshape(len(arrays), -1)


def _as_array(cell: Array | str) -> Array:
    """Parse a cell as an array, which is empty if the text is not a list of numbers."""
    if isinstance(cell, np.ndarray):
        return cell
    try:
        return np.loadtxt([re.sub(r"[\[\],]", " ", cell) + " 0"], np.float32, ndmin=1)[:-1]
    except ValueError:
        return np.empty(0)


def _write_pictures(table: Frames, chunks: Iterator[pd.DataFrame], scratch: Path) -> list[Picture]:
    """Write embedded pictures into one temporary file, so that they need not fit in memory."""
    pictures = []
    with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as file:
        for cells in chunks:
            for number, content in _require_cells(table, cells).items():
                if not isinstance(content, bytes):
                    raise table.fault(number, "this row has a path, and no picture. Embed it.")
                pictures.append(
                    Picture(file.name, files.sha256(content), file.tell(), len(content))
                )
                file.write(content)
    return pictures


def _require_cells(table: Frames, cells: pd.DataFrame, what: str = "image") -> pd.Series:
    column = cells.iloc[:, 0]
    is_missing = column.isna()
    if is_missing.any():
        raise table.fault(is_missing.idxmax(), f"the {what} is missing. Add it, or remove the row.")
    return column


def _labels(table: Frames, cells: pd.DataFrame) -> Array:
    if cells.shape[1] > 1:
        classes = np.array([table.column_name(column) for column in cells])
        text = cells.astype(str).fillna("0").apply(lambda column: column.str.strip().str.lower())
        marks = _as_numbers(text.replace({"true": "1", "false": "0"}))
        return np.asarray(classes[_from_one_hot(table, marks, cells.index)])

    column = _require_cells(table, cells, "label")
    if not isinstance(column.iloc[0], np.ndarray):
        return np.asarray(column.to_numpy(str))
    lists = _stack_lists(table, cells, column.iloc[0].shape)
    classes = lists[:, 0] if lists.shape[1] == 1 else _from_one_hot(table, lists, cells.index)
    return classes.astype(str)


def _from_one_hot(table: Frames, marks: Array, numbers: pd.Index) -> Array:
    is_valid = labels.is_one_hot(marks)
    if not is_valid.all():
        raise table.fault(
            numbers[is_valid.argmin()],
            "the labels are one-hot, but this row does not have exactly one 1. Give each image "
            "one class, or remove the row.",
        )
    return np.asarray(marks.argmax(axis=1))


def _splits(table: Frames, column: pd.Series) -> Array:
    splits = column.map({value: split_named(str(value)) for value in column.dropna().unique()})
    is_unknown = splits.isna()
    if is_unknown.any():
        number = is_unknown.idxmax()
        raise table.fault(
            number, f"{column[number]!r} names no split. Write train, validation or test."
        )
    return np.asarray(splits.to_numpy(str))
