"""Parquet, with one image a row."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.data.examples import CHUNK_PIXELS, check_size
from pipeline.data.formats import columns
from pipeline.data.formats.frames import Frames, damaged


@contextmanager
def open_frames(path: Path) -> Iterator[Frames]:
    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
            header = file.schema_arrow.names
            check_size(str(path), (file.metadata.num_rows, len(header)))
            sample = next(_chunks(file, columns.SAMPLE_ROWS), pd.DataFrame())
            layout = columns.from_header(str(path), header, sample.to_numpy(str).tolist())
            yield Frames(path, layout, "row", _chunks(file, max(1, CHUNK_PIXELS // len(header))))
    except pa.ArrowException as error:
        raise damaged(path, str(error).strip()) from error


def _chunks(file: pq.ParquetFile, rows: int) -> Iterator[pd.DataFrame]:
    first_row = 1
    for batch in file.iter_batches(rows):
        frame = batch.to_pandas(ignore_metadata=True)
        yield frame.set_axis(first_row + np.arange(len(frame)))
        first_row += len(frame)
