"""Read compressed files and archives, and report damaged ones by name."""

import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, cast

from pipeline import files, progress
from pipeline.data.examples import MAX_IMAGES
from pipeline.errors import Problem

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_UNPACKED_BYTES = 64 * 2**30
MAX_RATIO = 200  # unpacked size per byte of archive; it applies only above 1 GiB
DAMAGE = (EOFError, OSError, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)
GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def damage_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        if getattr(error, "errno", None):  # An errno means that the disk failed, not the archive.
            raise
        cause = str(error).partition(":\n")[0]
        raise Problem(f"{path} is cut off or damaged ({cause}). Fetch it again.") from error


@contextmanager
def open_unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, and decompress it if it is gzipped. Its name may not say whether it is."""
    with path.open("rb") as file, damage_explained(path):
        if file.peek(2).startswith(GZIP_MAGIC):
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file))
        else:
            yield file


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def unpack(archive: Path, folder: Path) -> None:
    """Write the archive's files into this folder, and never outside it."""
    limit = min(MAX_UNPACKED_BYTES, max(2**30, MAX_RATIO * archive.stat().st_size))
    free = shutil.disk_usage(folder).free
    with damage_explained(archive), _open(archive) as members:
        checked: list[tuple[str, Member]] = []
        total = 0
        for member in members:  # Check every member before writing anything.
            total += member.size
            if total > limit or len(checked) > MAX_IMAGES:
                raise Problem(
                    f"{archive} unpacks to more than its limit of {limit / 2**30:,.0f} GiB or "
                    f"{MAX_IMAGES:,} files. If you trust it, unpack it, and name the folder."
                )
            checked.append((_safe_name(archive, member), member))
        if total > free:
            raise Problem(
                f"{archive} unpacks to {total / 1e9:,.1f} GB, and {folder.parent} has "
                f"{free / 1e9:,.1f} GB free. Set TMPDIR to a folder on a larger disk."
            )

        with progress.track(archive.name, total, "B") as advance:
            for name, member in checked:
                if not files.is_stray(name):
                    _write(archive, member, folder / name)
                advance(member.size)


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None  # None for a link or a device


@contextmanager
def _open(archive: Path) -> Iterator[Iterator[Member]]:
    if archive.suffix.lower() != ".zip":
        with tarfile.open(archive, encoding="utf-8") as tar:
            yield (_tar_member(tar, info) for info in tar if not info.isdir())
        return
    try:
        with zipfile.ZipFile(archive, metadata_encoding="utf-8") as zipped:
            infos = [info for info in zipped.infolist() if not info.filename.endswith(("/", "\\"))]
            yield (_zip_member(zipped, info) for info in infos)
    except (UnicodeDecodeError, RuntimeError) as error:
        raise Problem(
            f"{archive} has a password, a rare kind of compression, or names that are not UTF-8. "
            "Unpack it, and name the folder."
        ) from error


def _tar_member(tar: tarfile.TarFile, info: tarfile.TarInfo) -> Member:
    return Member(info.name, info.size, partial(tar.extractfile, info) if info.isreg() else None)


def _zip_member(zipped: zipfile.ZipFile, info: zipfile.ZipInfo) -> Member:
    is_link = stat.S_ISLNK(info.external_attr >> 16)
    return Member(info.filename, info.file_size, None if is_link else partial(zipped.open, info))


def _safe_name(archive: Path, member: Member) -> str:
    path = PureWindowsPath(member.name)  # This class accepts both kinds of slash.
    if path.anchor or ".." in path.parts:
        raise Problem(
            f"{archive} holds {member.name}, which would lie outside its folder. "
            "Pack it again, with relative paths."
        )
    if member.open is None and not files.is_stray(path.as_posix()):
        raise Problem(
            f"{archive} holds {member.name}, which is a link or a device. Pack it again with the "
            "files themselves, as `tar --dereference --hard-dereference` does."
        )
    return path.as_posix()


def _write(archive: Path, member: Member, target: Path) -> None:
    assert member.open
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with cast(IO[bytes], member.open()) as content, target.open("xb") as out:
            shutil.copyfileobj(content, out)
    except (FileExistsError, NotADirectoryError) as error:
        raise Problem(f"{archive} holds {member.name} twice. Pack it again.") from error
