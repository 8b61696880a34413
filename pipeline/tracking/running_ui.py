"""Where `digitlab ui` is serving a project, so that other commands print links that work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from pipeline import files
from pipeline.tracking.local import FOLDER


@contextmanager
def announced(home: Path, address: str) -> Iterator[None]:
    name = f"{FOLDER}/ui/{os.getpid()}"
    files.write(home, {name: f"{address} {psutil.Process().create_time()} {home}".encode()})
    try:
        yield
    finally:
        (home / name).unlink(missing_ok=True)


def address(home: Path) -> str | None:
    """None if no UI is running. A kill leaves a note behind, and so does a copy of the folder."""
    for pid, note in files.read(home / FOLDER / "ui").items():
        served_at, started, folder = note.decode().split(" ", 2)
        with suppress(psutil.Error, ValueError):
            if str(psutil.Process(int(pid)).create_time()) == started and folder == str(home):
                return served_at
    return None
