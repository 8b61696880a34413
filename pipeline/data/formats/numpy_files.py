"""Read .npz and .npy files. An array's name gives its split, and says if it is images or labels.

Keras has x_train, MedMNIST has train_images, and Kuzushiji has kmnist-train-imgs.npz.
"""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from pipeline.data import labels
from pipeline.data.archives import damage_explained
from pipeline.data.examples import Examples, Reading, indexed_names
from pipeline.data.formats import class_maps
from pipeline.data.formats.arrays import ArrayStream
from pipeline.data.names import SPLIT_BY_WORD, split_named, words
from pipeline.data.source_files import SourceFiles
from pipeline.errors import Problem, listing
from pipeline.files import Array

ROLE_BY_WORD = {
    **dict.fromkeys(["x", "images", "image", "imgs", "img", "pixels"], "images"),
    **dict.fromkeys(["y", "labels", "label", "targets", "target"], "labels"),
}
UNNAMED = "arr_0.npy"  # numpy.savez gives this name to an unnamed array.


@dataclass(frozen=True)
class StoredArray:
    """One array: a .npy file, or a member of a .npz file."""

    file: str
    member: str = ""

    @property
    def name(self) -> str:
        return self.file if self.member in ("", UNNAMED) else self.member.removesuffix(".npy")

    @property
    def role(self) -> str | None:
        named = words(self.name.rpartition("/")[2])
        roles = [ROLE_BY_WORD[word] for word in named if word in ROLE_BY_WORD]
        if not roles and "data" in named:
            return "images"
        return roles[-1] if roles else None

    @property
    def split(self) -> str:
        return split_named(self.name) or split_named(self.file) or "train"

    @property
    def family(self) -> tuple[str, ...]:
        """Return the rest of the name, which x_test shares with y_test but not y_test_pred."""
        ignored = (*ROLE_BY_WORD, *SPLIT_BY_WORD, "data", "set", "npy", "npz")
        return tuple(word for word in words(self.name) if word not in ignored)


def is_numpy(name: str) -> bool:
    return name.lower().endswith((".npz", ".npy"))


def hold_images(source: SourceFiles, names: list[str]) -> bool:
    return bool(_families(_list_arrays(source, names)))


def read(source: SourceFiles, names: list[str]) -> Reading:
    arrays = _list_arrays(source, names)
    families = _families(arrays)
    if len(families) > 1:
        firsts = listing([family[0].name for family in families], " or with ")
        raise Problem(f"{source.path} can be read with {firsts} as its images. Keep one data set.")
    if not families:
        held = listing([array.name for array in arrays], limit=10) or "nothing"
        raise Problem(
            f"{source.path} holds {held}. Give it x_train and y_train, and x_test and y_test if "
            "you have them. For .npy files, set data.source to the folder that holds them all."
        )
    (family,) = families
    source.skip([array.name for array in arrays if array not in family], "not part of the data")

    parts = []
    for split in dict.fromkeys(array.split for array in family):
        images, targets = (_find_one(source, family, split, role) for role in ("images", "labels"))
        with _open(source, images) as stream:
            where, pixels = stream.where, stream.read_images()
        stem = images.name if len(names) == 1 or images.name == images.file else images.file
        row_names = indexed_names(stem, len(pixels))
        with _open(source, targets) as stream:
            tidy_labels = labels.tidy(stream.where, _read_labels(stream), row_names)
        parts.append(Examples(where, split, pixels, tidy_labels, row_names))
    return Reading(parts, class_maps.names_beside(source.locate(family[0].file)))


def _list_arrays(source: SourceFiles, names: list[str]) -> list[StoredArray]:
    arrays = []
    for name in names:
        if name.lower().endswith(".npy"):
            arrays.append(StoredArray(name))
            continue
        path = source.locate(name)
        with damage_explained(path), zipfile.ZipFile(path) as archive:
            arrays += [StoredArray(name, member) for member in archive.namelist()]
    return arrays


def _families(arrays: list[StoredArray]) -> list[list[StoredArray]]:
    """Return the families that have images and labels, preferring those with a training split."""
    by_name: dict[tuple[str, ...], list[StoredArray]] = {}
    for array in sorted(arrays, key=lambda array: array.role or ""):
        if array.role:
            by_name.setdefault(array.family, []).append(array)
    whole = [family for family in by_name.values() if len({array.role for array in family}) == 2]
    trainable = [family for family in whole if any(array.split == "train" for array in family)]
    return trainable or whole


def _find_one(source: SourceFiles, family: list[StoredArray], split: str, role: str) -> StoredArray:
    matches = [array for array in family if (array.split, array.role) == (split, role)]
    if not matches:
        raise Problem(f"{source.path} has no {split} {role}. Add them, or remove that split.")
    if len(matches) > 1:
        both = " and ".join(f"{array.name} in {array.file}" for array in matches[:2])
        raise Problem(f"{source.path}: {both} both look like the {split} {role}. Keep one.")
    return matches[0]


@contextmanager
def _open(source: SourceFiles, array: StoredArray) -> Iterator[ArrayStream]:
    path = source.locate(array.file)
    where = f"{path} ({Path(array.member).stem})" if array.member else str(path)
    with damage_explained(path), ExitStack() as stack:
        if array.member:
            archive = stack.enter_context(zipfile.ZipFile(path))
            file = stack.enter_context(archive.open(array.member))
        else:
            file = stack.enter_context(path.open("rb"))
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
    rows = stream.read_rows()
    if rows.shape[1] == 1:
        column = rows[:, 0]
        return np.strings.decode(column, "utf-8", "replace") if column.dtype.kind == "S" else column
    if rows.dtype.kind in "buif" and labels.is_one_hot(rows).all():
        return np.asarray(rows.argmax(axis=1))
    raise Problem(
        f"{stream.where} has {rows.shape[1]} columns and is not one-hot. Give each image one class."
    )
