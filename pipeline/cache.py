"""Work that is kept from run to run, on this machine. Deleting it costs only time."""

import logging
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from pipeline import project
from pipeline.errors import Problem

DEFAULT_LIMIT_GB = 10

log = logging.getLogger(__name__)


def cache_folder(base: Path) -> Path:
    """A relative DIGITLAB_CACHE starts from `base`."""
    folder = os.environ.get("DIGITLAB_CACHE") or platformdirs.user_cache_dir("digitlab")
    return base / Path(folder).expanduser()


class Cache:
    """Bytes by key. A key must be a digest of all that its value depends on."""

    def __init__(self, store: Any = None) -> None:
        """With no store, nothing is kept."""
        self._store = store

    def get(self, key: str) -> bytes | None:
        if self._store is None:
            return None
        stored: bytes = self._store.get(key, b"")
        value, checksum = stored[:-4], stored[-4:]
        return value if checksum == _checksum(value) else None  # a power cut can leave half

    def put(self, values: Mapping[str, bytes]) -> None:
        if self._store is None:
            return
        with self._store.transact():
            for key, value in values.items():
                self._store.set(key, value + _checksum(value))


@contextmanager
def opened(wanted: bool = True) -> Iterator[Cache]:
    """When the block ends, the oldest values are dropped until the rest fit the limit."""
    limit = _limit_in_bytes()
    if limit == 0 or not wanted:
        yield Cache()
        return

    folder = cache_folder(project.home(project.try_find_root() or Path.cwd())) / "work"
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds copies of the user's data
    if not os.access(folder, os.W_OK):
        log.info(f"Nothing is cached, as {folder} cannot be written. DIGITLAB_CACHE can move it.")
        yield Cache()
        return

    import diskcache

    try:
        # SQLite's default here, a write-ahead log, writes everything twice and fails on NFS.
        options = {"size_limit": limit, "cull_limit": 0, "sqlite_journal_mode": "truncate"}
        with closing(diskcache.Cache(folder, **options)) as store:
            try:
                yield Cache(store)
            finally:
                store.cull()
    except (sqlite3.Error, diskcache.Timeout) as error:
        raise Problem(
            f"The cache in {folder} cannot be used ({error}). Delete that folder, which is always "
            "safe, or set DIGITLAB_CACHE_GB=0 to do without it."
        ) from error


def _checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4)


def _limit_in_bytes() -> int:
    text = os.environ.get("DIGITLAB_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    if not text.replace(".", "", 1).isdecimal():
        raise Problem(f"DIGITLAB_CACHE_GB is {text!r}. Give a number, or 0 for no cache.")
    return round(float(text) * 1e9)
