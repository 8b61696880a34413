"""Read compressed files, and name one that is damaged."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from pipeline.errors import Problem

GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def damage_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, zipfile.BadZipFile, OSError) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the archive's
            raise
        raise Problem(f"{path} is cut off or damaged ({error}). Fetch it again.") from error


@contextmanager
def open_unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, gzipped or not: browsers unpack archives and keep their names."""
    with path.open("rb") as file, damage_explained(path):
        if file.peek(2).startswith(GZIP_MAGIC):
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file))
        else:
            yield file
