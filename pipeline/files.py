"""Files that are whole or absent, and digests that follow their content alone."""

import hashlib
import io
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Files = Mapping[str, bytes]  # a folder in memory: content by relative path

STRAY_NAMES = ("__macosx", "__pycache__", "thumbs.db", "desktop.ini")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digests(content: Files) -> dict[str, str]:
    return {name: sha256(value) for name, value in content.items()}


def combine(named_digests: Mapping[str, str]) -> str:
    """One digest for many, whatever their order."""
    return sha256(ascii(sorted(named_digests.items())).encode())


def tree_digest(path: Path) -> str:
    """One digest for a file, or for the names and content of all the files below a folder."""
    return combine({file.relative_to(path).as_posix(): file_digest(file) for file in walk(path)})


def to_json(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def to_npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def write(folder: Path, content: Files) -> None:
    """Write all the files aside first, so that a full disk leaves the old ones as they were."""
    drafts = {name: folder / f"{name}.{os.getpid()}.part" for name in content}
    try:
        for name, draft in drafts.items():
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content[name])
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


@contextmanager
def scratch_copy(content: Files) -> Iterator[Path]:
    """A temporary folder that holds these files."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        write(folder, content)
        yield folder


def read(folder: Path, *paths: str) -> dict[str, bytes]:
    """The folder's files, or only those at or below these paths within it."""
    content = {}
    for path in paths or ["."]:
        for file in walk(folder / path):
            content[file.relative_to(folder).as_posix()] = file.read_bytes()
    return content


def walk(path: Path) -> list[Path]:
    """The file itself, or all the files below the folder, in order and without strays."""
    if path.is_file():
        return [path]
    paths: list[Path] = []
    for folder, subfolders, names in os.walk(path, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not is_stray(name))
        paths += [Path(folder, name) for name in sorted(names) if not is_stray(name)]
    return paths


def is_stray(path: str) -> bool:
    """Whether an operating system, an editor, an unzip tool or Python left this behind."""
    return any(part.startswith(".") or part.lower() in STRAY_NAMES for part in path.split("/"))
