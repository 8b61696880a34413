"""Record where `digitlab ui` is running, so that other commands can print working links."""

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
    """Return the running UI's address, or None. Ignore records from a kill or a copied folder."""
    for pid, record in files.read(home / FOLDER / "ui").items():
        served_at, started, folder = record.decode().split(" ", 2)
        with suppress(psutil.Error, ValueError):
            if str(psutil.Process(int(pid)).create_time()) == started and folder == str(home):
                return served_at
    return None
