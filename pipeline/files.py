"""Write files whole or not at all, and compute digests of their content."""

import hashlib
import io
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import Problem

Array = NDArray[Any]
Files = Mapping[str, bytes]  # a folder in memory: content by relative path

STRAY_NAMES = ("__macosx", "__pycache__", "thumbs.db", "desktop.ini")
LARGE_FILE_BYTES = 2**18  # above this, hashing gains from threads


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digests(content: Files) -> dict[str, str]:
    return {name: sha256(value) for name, value in content.items()}


def combine(named_digests: Mapping[str, str]) -> str:
    """Return one digest for many, whatever their order."""
    return sha256(ascii(sorted(named_digests.items())).encode())


def tree_digest(path: Path) -> str:
    """Return one digest for a file, or for the names and content of a folder's files."""
    return combine(tree_digests(path))


def tree_digests(path: Path) -> dict[str, str]:
    """Return each file's digest, by its path in the folder. A single file is named "."."""
    if path.is_file():
        return {".": file_digest(path)}
    names = list_names(path)
    small, large = {}, {}
    with ThreadPoolExecutor() as threads:
        for name in names:
            with open(f"{path}/{name}", "rb", buffering=0) as file:
                if os.fstat(file.fileno()).st_size > LARGE_FILE_BYTES:
                    large[name] = threads.submit(file_digest, file.name)
                else:
                    small[name] = sha256(file.readall())
    return {name: small[name] if name in small else large[name].result() for name in names}


def to_json(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def to_npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def write(folder: Path, content: Files) -> None:
    """Write drafts of all the files first, so that a full disk leaves the old files intact."""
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
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        write(folder, content)
        yield folder


def read(folder: Path, *paths: str) -> dict[str, bytes]:
    """Return the folder's files, or only those at or below these paths within it."""
    content = {}
    for path in paths or ["."]:
        for file in walk(folder / path):
            content[file.relative_to(folder).as_posix()] = file.read_bytes()
    return content


def walk(path: Path) -> list[Path]:
    """Return the file itself, or all the files below the folder, sorted and without strays."""
    if path.is_file():
        return [path]
    return [path / name for name in list_names(path)]


def list_names(folder: Path) -> list[str]:
    """List the same files as `walk`, as relative names. Text is much quicker than Paths."""
    names = []
    for parent, subfolders, file_names in os.walk(folder, followlinks=True):
        _refuse_loop(Path(parent), folder)
        subfolders[:] = sorted(name for name in subfolders if not is_stray(name))
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        names += [prefix + name for name in sorted(file_names) if not is_stray(name)]
    return names


def _refuse_loop(folder: Path, top: Path) -> None:
    if folder == top or not folder.is_symlink():
        return
    target = folder.resolve()
    above = [parent for parent in folder.parents if parent.is_relative_to(top)]
    if any(parent.resolve().is_relative_to(target) for parent in above):
        raise Problem(f"{folder} is a link to a folder above it, so it never ends. Remove it.")


def sizes_and_times(path: Path) -> dict[str, tuple[int, int]]:
    """Detect changes by size and modification time, which is quick even for large data."""
    paths = [str(path)] if path.is_file() else [f"{path}/{name}" for name in list_names(path)]
    stats = {file: os.stat(file) for file in paths}
    return {file: (stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()}


def is_stray(path: str) -> bool:
    """Return whether an operating system, an editor, an unzip tool or Python left this behind."""
    return any(part.startswith(".") or part.lower() in STRAY_NAMES for part in path.split("/"))
