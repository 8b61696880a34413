"""Read IDX files, the format of MNIST and its relatives, and folders of them."""

import hashlib
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import cast

import numpy as np

from pipeline.data import labels
from pipeline.data.archives import open_unpacked
from pipeline.data.examples import Examples, Reading, indexed_names
from pipeline.data.formats import class_maps
from pipeline.data.formats.arrays import ArrayStream
from pipeline.data.names import split_named
from pipeline.data.source_files import SourceFiles
from pipeline.errors import Problem
from pipeline.files import Array

DTYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
NAME_ENDING = r"(idx\d|ubyte|\.idx|images|labels)([-._](ubyte|u?int|byte|short|float|double|bin))?$"


def is_idx(name: str) -> bool:
    name = name.lower().removesuffix(".gz")
    return re.search(NAME_ENDING, name) is not None


def has_header(path: Path) -> bool:
    with suppress(Problem), _open(path):
        return True
    return False


def read_images(path: Path) -> Array:
    with _open(path) as stream:
        return stream.read_images()


def read_labels(path: Path) -> Array:
    with _open(path) as stream:
        if len(stream.shape) > 2:
            raise Problem(f"{path} has the shape {stream.shape}. Labels should be one row each.")
        return stream.read_rows()[:, 0]  # QMNIST has eight columns, with the class first.


def encode(array: Array) -> bytes:
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 0x08, array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def read(source: SourceFiles, names: list[str]) -> Reading:
    by_role: dict[tuple[str, str], Path] = {}
    for name in names:
        path = source.locate(name)
        split = split_named(name) or "train"
        kind = "labels" if re.search("label|idx[12]", path.name.lower()) else "images"
        first = by_role.setdefault((split, kind), path)
        if first != path and _unpacked_digest(first) != _unpacked_digest(path):
            raise Problem(
                f"{first} and {path} both look like the {split} {kind}. "
                "Keep one data set in the folder."
            )

    parts, class_names = [], {}
    for (split, kind), path in by_role.items():
        other_kind = "labels" if kind == "images" else "images"
        if (split, other_kind) not in by_role:
            raise Problem(
                f"{path} has no file of {split} {other_kind} with it. Set data.source to a "
                "folder that holds both."
            )
        if kind == "images":
            labels_path = by_role[split, "labels"]
            images = class_maps.upright(path, read_images(path))
            parts.append(to_examples(f"{path} and {labels_path.name}", split, images, labels_path))
            class_names = class_maps.names_beside(path)
    return Reading(parts, class_names)


def to_examples(where: str, split: str, images: Array, labels_path: Path) -> Examples:
    """Join images with their labels, and name each example by its index in the split's file."""
    names = indexed_names(split, len(images))
    return Examples(
        where, split, images, labels.tidy(where, read_labels(labels_path), names), names
    )


@contextmanager
def _open(path: Path) -> Iterator[ArrayStream]:
    """Read the header: two zeros, a type code, the number of dimensions, and the size of each."""
    with open_unpacked(path) as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in DTYPES or not magic[3]:
            raise Problem(f"{path} is not an IDX file: it starts with {magic!r}. Fetch it again.")
        type_code, dimensions = magic[2:]
        sizes = file.read(4 * dimensions)
        if len(sizes) < 4 * dimensions:
            raise Problem(f"{path} is cut off in its header. Fetch it again.")
        shape = struct.unpack(f">{dimensions}I", sizes)
        yield ArrayStream(str(path), file, np.dtype(DTYPES[type_code]), shape)


def _unpacked_digest(path: Path) -> bytes:
    with open_unpacked(path) as file:
        return hashlib.file_digest(cast(BufferedReader, file), "sha256").digest()
