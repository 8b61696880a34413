"""IDX, the format of MNIST and its relatives, and folders of such files."""

import gzip
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import numpy as np

from pipeline.console import Problem
from pipeline.data.arrays import Stream, unpacking
from pipeline.data.examples import Examples, split_named
from pipeline.files import Array

TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(path: Path) -> bool:
    pattern = r"(idx\d|ubyte|\.idx|images|labels)([-._][a-z]+)?"
    name = path.name.lower().removesuffix(".gz")
    other = Path(name).suffix in (".csv", ".tsv", ".txt", ".md", ".zip", ".xz", ".png", ".jpg")
    return not other and re.search(pattern + "$", name) is not None


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, gzipped or not: browsers unpack archives and keep their names."""
    with path.open("rb") as file, unpacking(str(path)):
        is_gzip = file.peek(2)[:2] == b"\x1f\x8b"
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzip else file


@contextmanager
def _stream(path: Path) -> Iterator[Stream]:
    with unpacked(path) as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in TYPES or not magic[3]:
            raise Problem(f"{path} is not an IDX file: it starts with {magic!r}. Fetch it again.")
        sizes = file.read(4 * magic[3])
        if len(sizes) < 4 * magic[3]:
            raise Problem(f"{path} is cut off in its header. Fetch it again.")
        shape = struct.unpack(f">{magic[3]}I", sizes)
        yield Stream(str(path), file, np.dtype(TYPES[magic[2]]), shape)


def read_images(path: Path) -> Array:
    with _stream(path) as stream:
        return stream.images()


def read_labels(path: Path) -> Array:
    with _stream(path) as stream:
        if len(stream.shape) > 2:
            raise Problem(f"{path} has the shape {stream.shape}. Labels should be one row each.")
        return stream.table()[:, 0]  # QMNIST has eight columns, with the class first


def encode(array: Array) -> bytes:
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 0x08, array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def read_folder(folder: Path, paths: list[Path]) -> tuple[dict[str, Examples], dict[str, str]]:
    """The splits in these files, and the class names if EMNIST's mapping file lies beside them."""
    found: dict[tuple[str, str], Path] = {}
    for path in paths:
        split = split_named(str(path.relative_to(folder))) or "train"
        kind = "labels" if re.search("label|idx[12]", path.name.lower()) else "images"
        first = found.setdefault((split, kind), path)
        if first != path and not _same(first, path):
            raise Problem(
                f"{first} and {path} both look like the {split} {kind}. "
                "Keep one data set in the folder."
            )
    splits, names = {}, {}
    for (split, kind), path in found.items():
        other = "labels" if kind == "images" else "images"
        if (split, other) not in found:
            raise Problem(f"{path} has no file of {split} {other} with it. Add that file.")
        if kind == "images":
            images, labels = read_images(path), found[split, other]
            if path.name.lower().startswith("emnist"):
                images, names = images.transpose(0, 2, 1), _emnist_names(path)
            splits[split] = Examples(f"{path} and {labels.name}", images, read_labels(labels))
    return splits, names


def _same(one: Path, two: Path) -> bool:
    with unpacked(one) as first, unpacked(two) as second:
        while (block := first.read(2**20)) == second.read(2**20):
            if not block:
                return True
    return False


def _emnist_names(images: Path) -> dict[str, str]:
    mapping = images.with_name("-".join(images.name.split("-")[:2]) + "-mapping.txt")
    text = mapping.read_text("utf-8-sig") if mapping.is_file() else ""
    return {label: chr(int(code)) for label, code in re.findall(r"(?m)^(\d+) (\d{1,5})", text)}
