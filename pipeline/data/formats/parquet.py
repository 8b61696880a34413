"""Read Parquet files as pandas and Hugging Face write them."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.data.examples import check_size
from pipeline.data.formats.frames import SAMPLE_ROWS, Frames, damaged

NARROW = 16  # A table this narrow may hold whole pictures, so its sample is smaller.


@contextmanager
def open_frames(path: Path) -> Iterator[Frames]:
    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
            header = file.schema_arrow.names
            check_size(str(path), (file.metadata.num_rows, len(header)))
            rows = SAMPLE_ROWS if len(header) > NARROW else SAMPLE_ROWS // 10
            first = next(_chunks(file, rows, ()), pd.DataFrame())
            sample = [[_as_sample(cell) for cell in row] for row in first.to_numpy(object)]
            yield Frames(
                path=path,
                header=header,
                width=len(header),
                sample=sample,
                chunks=partial(_chunks, file),
                row_format="{}[{}]",
                place_format="row [{}]",
                class_names=_class_names(file),
            )
    except pa.ArrowException as error:
        raise damaged(path, str(error).strip()) from error


def _chunks(file: pq.ParquetFile, rows: int, _: Collection[int]) -> Iterator[pd.DataFrame]:
    first_row = 0
    for batch in file.iter_batches(rows):
        nested = {
            n: cells for n, cells in enumerate(batch.columns) if pa.types.is_nested(cells.type)
        }
        for column in nested:
            batch = batch.set_column(column, "nested", pa.nulls(len(batch)))
        numbered = batch.rename_columns([str(column) for column in range(batch.num_columns)])
        frame = numbered.to_pandas(ignore_metadata=True).set_axis(range(batch.num_columns), axis=1)
        for column, cells in nested.items():
            frame[column] = pd.Series(_unnested(cells), dtype=object)
        yield frame.set_axis(first_row + np.arange(len(frame)))
        first_row += len(frame)


def _unnested(cells: Any) -> list[Any]:
    """Return each cell of a nested column as a picture's bytes or as one array."""
    if pa.types.is_struct(cells.type):  # Hugging Face's Image is {bytes, path}.
        return [cell and (cell.get("bytes") or cell.get("path")) for cell in cells.to_pylist()]
    if pa.types.is_map(cells.type):
        return [None] * len(cells)

    values, sides = cells, []
    while hasattr(values.type, "value_type"):
        lengths = pc.unique(pc.list_value_length(values)).to_pylist()
        if len(lengths) != 1 or not lengths[0]:  # The lists are ragged, so convert each row alone.
            if len(cells) == 1:
                return [None]
            return [_unnested(cells.slice(row, 1))[0] for row in range(len(cells))]
        sides.append(lengths[0])
        values = values.flatten()
    return list(values.to_numpy(zero_copy_only=False).reshape(-1, *sides))


def _as_sample(cell: Any) -> Any:
    if isinstance(cell, bytes | np.ndarray):
        return cell
    return "" if pd.isna(cell) else str(cell)


def _class_names(file: pq.ParquetFile) -> dict[str, list[str]]:
    """Return the class names that Hugging Face stores in the file's metadata, by column."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        features = json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        named = {column: kind for column, kind in features.items() if "names" in kind}
        return {column: [str(name) for name in kind["names"]] for column, kind in named.items()}
    return {}
