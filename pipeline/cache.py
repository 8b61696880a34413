"""A cache of finished work on this machine. Deleting it, at any moment, costs only time."""

import logging
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import diskcache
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
    """Bytes by key. A key must be a digest of everything that its value depends on.

    If the cache fails in any way, it turns itself off, and the work goes on without it.
    """

    def __init__(self, folder: Path | None = None, limit: int = 0) -> None:
        """With no folder, the cache is off."""
        self._folder = folder
        self._store: Any = None
        if folder is None:
            return
        with self._off_after_failure():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds the user's data
            # SQLite's write-ahead log would write everything twice, and fails on NFS.
            self._store = diskcache.Cache(
                folder, size_limit=limit, cull_limit=0, sqlite_journal_mode="truncate"
            )

    def get(self, key: str) -> bytes | None:
        stored = b""
        if (store := self._store) is not None:
            with self._off_after_failure():
                stored = store.get(key, b"")
        value, checksum = stored[:-4], stored[-4:]
        return value if checksum == _checksum(value) else None  # a power cut can leave half

    def put(self, values: Mapping[str, bytes]) -> None:
        if (store := self._store) is not None:
            with self._off_after_failure(), store.transact():
                for key, value in values.items():
                    store.set(key, value + _checksum(value))

    def close(self) -> None:
        """Drop the oldest values until the rest fit the limit."""
        if (store := self._store) is not None:
            with self._off_after_failure(), store:
                store.cull()

    @contextmanager
    def _off_after_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, diskcache.Timeout) as error:
            self._store = None
            log.info(
                f"Nothing is cached now, because {self._folder} cannot be used ({error}). "
                "If that lasts, delete that folder, or set DIGITLAB_CACHE to another."
            )


def opened(wanted: bool = True) -> closing[Cache]:
    limit = _limit_in_bytes()
    folder = cache_folder(project.home(project.try_find_root() or Path.cwd())) / "work"
    return closing(Cache(folder if wanted and limit else None, limit))


def _checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4)


def _limit_in_bytes() -> int:
    text = os.environ.get("DIGITLAB_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    if not text.replace(".", "", 1).isdecimal():
        raise Problem(f"DIGITLAB_CACHE_GB is {text!r}. Give a number, or 0 for no cache.")
    return round(float(text) * 1e9)
