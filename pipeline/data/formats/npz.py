"""Keras's .npz: x_train, y_train, and optionally x_test, y_test, x_val and y_val."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from pipeline.data.archives import damage_explained
from pipeline.data.examples import Examples, Splits
from pipeline.data.formats.arrays import ArrayStream
from pipeline.data.names import split_named
from pipeline.errors import Problem
from pipeline.files import Array


def read(path: Path) -> Splits:
    with damage_explained(path), zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        image_members = {split_named(name): name for name in members if name[:2].lower() == "x_"}
        label_members = {split_named(name): name for name in members if name[:2].lower() == "y_"}
        splits = {}
        for split in dict.fromkeys(["train", *image_members, *label_members]):
            if split is None or split not in image_members or split not in label_members:
                held = ", ".join(Path(name).stem for name in members) or "nothing"
                raise Problem(
                    f"{path} holds {held}. "
                    "Save it with x_train and y_train, and x_test and y_test if you have them."
                )
            with _open(archive, image_members[split]) as stream:
                images = stream.read_images()
            with _open(archive, label_members[split]) as stream:
                labels = _read_labels(stream)
            splits[split] = Examples(f"{path} ({split})", images, labels)
    return splits


@contextmanager
def _open(archive: zipfile.ZipFile, member: str) -> Iterator[ArrayStream]:
    where = f"{archive.filename} ({Path(member).stem})"
    with archive.open(member) as file:
        try:
            if npy.read_magic(file) == (1, 0):
                shape, fortran_order, dtype = npy.read_array_header_1_0(file)
            else:
                shape, fortran_order, dtype = npy.read_array_header_2_0(file)
        except (ValueError, TokenError) as error:
            raise Problem(f"{where} is not a NumPy array. Save it with numpy.savez.") from error
        if dtype.kind not in "buifSU":
            raise Problem(
                f"{where} holds {dtype}, and pickled objects are never loaded. "
                "Save plain arrays of numbers or text."
            )
        yield ArrayStream(where, file, dtype, shape, fortran_order)


def _read_labels(stream: ArrayStream) -> Array:
    """From one column, or from one-hot rows."""
    rows = stream.read_rows()
    if rows.shape[1] == 1:
        column = rows[:, 0]
        return column.astype(str) if column.dtype.kind == "S" else column
    if rows.dtype.kind in "buif":
        is_one_hot = ((rows == 1).sum(axis=1) == 1) & ((rows != 0).sum(axis=1) == 1)
        if is_one_hot.all():
            return np.asarray(rows.argmax(axis=1))
    raise Problem(f"{stream.where} has {rows.shape[1]} columns and is not one-hot. Keep one.")
