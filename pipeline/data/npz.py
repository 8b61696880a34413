"""Keras's .npz: x_train, y_train, and optionally x_test, y_test, x_val and y_val."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from pipeline.console import Problem
from pipeline.data.arrays import Stream, unpacking
from pipeline.data.examples import Examples, split_named
from pipeline.files import Array


def read(path: Path) -> dict[str, Examples]:
    with unpacking(str(path)), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        members = {(split_named(name), name[:2].lower()): name for name in names}
        splits = {}
        for split in {"train"} | {split for split, kind in members if kind in ("x_", "y_")}:
            if split is None or (split, "x_") not in members or (split, "y_") not in members:
                raise Problem(
                    f"{path} holds {', '.join(Path(name).stem for name in names) or 'nothing'}. "
                    "Save it with x_train and y_train, and x_test and y_test if you have them."
                )
            with _stream(archive, members[split, "x_"]) as stream:
                images = stream.images()
            with _stream(archive, members[split, "y_"]) as stream:
                splits[split] = Examples(f"{path} ({split})", images, _labels(stream))
    return splits


@contextmanager
def _stream(archive: zipfile.ZipFile, member: str) -> Iterator[Stream]:
    where = f"{archive.filename} ({Path(member).stem})"
    with archive.open(member) as file:
        try:
            old = npy.read_magic(file) == (1, 0)
            header = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
        except (ValueError, TokenError) as error:
            raise Problem(f"{where} is not a NumPy array. Save it with numpy.savez.") from error
        shape, by_column, dtype = header
        if dtype.kind not in "buifSU":
            raise Problem(
                f"{where} holds {dtype}, and pickled objects are never loaded. "
                "Save plain arrays of numbers or text."
            )
        yield Stream(where, file, dtype, shape, by_column)


def _labels(stream: Stream) -> Array:
    table = stream.table()
    if table.shape[1] == 1:
        return table[:, 0].astype(str) if table.dtype.kind == "S" else table[:, 0]
    if table.dtype.kind in "buif":
        one_hot = ((table == 1).sum(axis=1) == 1) & ((table != 0).sum(axis=1) == 1)
        if one_hot.all():
            return np.asarray(table.argmax(axis=1))
    raise Problem(f"{stream.where} has {table.shape[1]} columns and is not one-hot. Keep one.")
