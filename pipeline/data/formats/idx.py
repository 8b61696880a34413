"""IDX, the format of MNIST and its relatives, and folders of such files."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pipeline.data.archives import open_unpacked
from pipeline.data.examples import ClassNames, Examples, Splits
from pipeline.data.formats.arrays import ArrayStream
from pipeline.data.names import split_named
from pipeline.errors import Problem
from pipeline.files import Array

DTYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
NAME_ENDING = r"(idx\d|ubyte|\.idx|images|labels)([-._][a-z]+)?$"
OTHER_SUFFIXES = (".csv", ".tsv", ".txt", ".md", ".zip", ".xz", ".png", ".jpg")
BLOCK_BYTES = 2**20


def is_idx(path: Path) -> bool:
    name = path.name.lower().removesuffix(".gz")
    return not name.endswith(OTHER_SUFFIXES) and re.search(NAME_ENDING, name) is not None


def read_images(path: Path) -> Array:
    with _open(path) as stream:
        return stream.read_images()


def read_labels(path: Path) -> Array:
    with _open(path) as stream:
        if len(stream.shape) > 2:
            raise Problem(f"{path} has the shape {stream.shape}. Labels should be one row each.")
        return stream.read_rows()[:, 0]  # QMNIST has eight columns, with the class first


def encode(array: Array) -> bytes:
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 0x08, array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def read_folder(folder: Path, paths: list[Path]) -> tuple[Splits, ClassNames]:
    """The splits in these files, and the class names if EMNIST's mapping file lies beside them."""
    by_role: dict[tuple[str, str], Path] = {}
    for path in paths:
        split = split_named(str(path.relative_to(folder))) or "train"
        kind = "labels" if re.search("label|idx[12]", path.name.lower()) else "images"
        first = by_role.setdefault((split, kind), path)
        if first != path and not _have_same_content(first, path):
            raise Problem(
                f"{first} and {path} both look like the {split} {kind}. "
                "Keep one data set in the folder."
            )

    splits, class_names = {}, {}
    for (split, kind), path in by_role.items():
        other_kind = "labels" if kind == "images" else "images"
        if (split, other_kind) not in by_role:
            raise Problem(f"{path} has no file of {split} {other_kind} with it. Add that file.")
        if kind == "labels":
            continue
        images = read_images(path)
        if path.name.lower().startswith("emnist"):
            images = images.transpose(0, 2, 1)
            class_names = _emnist_class_names(path)
        labels_path = by_role[split, "labels"]
        splits[split] = Examples(f"{path} and {labels_path.name}", images, read_labels(labels_path))
    return splits, class_names


@contextmanager
def _open(path: Path) -> Iterator[ArrayStream]:
    """The header is two zeros, a type code, the number of dimensions, and the size of each."""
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


def _have_same_content(one: Path, other: Path) -> bool:
    with open_unpacked(one) as first, open_unpacked(other) as second:
        while True:
            block = first.read(BLOCK_BYTES)
            if block != second.read(BLOCK_BYTES):
                return False
            if not block:
                return True


def _emnist_class_names(images_path: Path) -> ClassNames:
    """Each line of emnist-NAME-mapping.txt holds a label and a character's code."""
    prefix = "-".join(images_path.name.split("-")[:2])
    mapping = images_path.with_name(f"{prefix}-mapping.txt")
    if not mapping.is_file():
        return {}
    pairs = re.findall(r"(?m)^(\d+) (\d{1,5})", mapping.read_text("utf-8-sig"))
    return {label: chr(int(code)) for label, code in pairs}
