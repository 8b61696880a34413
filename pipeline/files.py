"""Files that are whole or absent, and the same bytes for the same content."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Files = Mapping[str, bytes]


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def to_json(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def to_npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def write(folder: Path, files: Files) -> None:
    """Write all the files aside first, so that a full disk leaves the old ones as they were."""
    drafts = {name: folder / f"{name}.{os.getpid()}.part" for name in files}
    try:
        for name, draft in drafts.items():
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(files[name])
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def read(folder: Path) -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in walk(folder)}


def is_stray(name: str) -> bool:
    """Whether an operating system, an unzip tool or Python left this file or folder behind."""
    strays = ("__macosx", "__pycache__", "thumbs.db", "desktop.ini")
    return name.startswith(".") or name.lower() in strays


def walk(path: Path) -> list[Path]:
    """The file itself, or all the files below the folder, in order and without strays."""
    if path.is_file():
        return [path]
    found: list[Path] = []
    for folder, subfolders, names in os.walk(path, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not is_stray(name))
        found += (Path(folder, name) for name in sorted(names) if not is_stray(name))
    return found
