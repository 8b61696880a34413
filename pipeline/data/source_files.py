"""List the files of a source, whether it is one file, a folder or an archive."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pipeline import files
from pipeline.data import archives
from pipeline.data.examples import Picture
from pipeline.data.formats import unsupported
from pipeline.errors import Problem, listing


@dataclass(frozen=True)
class SourceFiles:
    path: Path  # the file or the folder
    digests: dict[str, str]  # by each file's path relative to the folder
    digest: str  # of the file, folder or archive that the user named
    scratch: Path  # a temporary folder that lasts until the pictures are decoded
    skipped: dict[str, list[str]] = field(default_factory=dict)  # file names, by reason

    def __post_init__(self) -> None:
        """Refuse names that are not UTF-8. DVC fails on them too, but does not say which."""
        parts = {part for name in self.digests if not name.isascii() for part in name.split("/")}
        spelt = {os.fsencode(part).decode(errors="backslashreplace"): part for part in parts}
        not_text = sorted(text for text, part in spelt.items() if text != part)
        if not_text:
            raise Problem(
                f"{self.path}: the name {listing(not_text)} is not UTF-8 text. Rename it."
            )

    @property
    def names(self) -> list[str]:
        return list(self.digests)

    def locate(self, name: str) -> Path:
        return self.path if self.path.is_file() else self.path / name

    def pictures(self, names: Sequence[str]) -> list[Picture]:
        return [Picture(f"{self.path}/{name}", self.digests[name]) for name in names]

    def skip(self, names: Sequence[str], reason: str) -> None:
        if names:
            self.skipped.setdefault(reason, []).extend(names)


@contextmanager
def opened(path: Path) -> Iterator[SourceFiles]:
    with tempfile.TemporaryDirectory(prefix="digitlab-") as scratch:
        digests = files.tree_digests(path)
        digest = files.combine(digests)
        if not path.is_file():
            yield SourceFiles(path, digests, digest, Path(scratch))
        elif not archives.is_archive(path.name):
            yield SourceFiles(path, {path.name: digests["."]}, digest, Path(scratch))
        else:
            with unpacked(path) as folder:
                yield SourceFiles(folder, files.tree_digests(folder), digest, Path(scratch))


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    """Unpack into a temporary folder. Errors name files by their path in the archive."""
    unsupported.refuse_placeholder(archive)
    with tempfile.TemporaryDirectory(prefix="digitlab-") as folder:
        try:
            archives.unpack(archive, Path(folder))
            yield Path(folder)
        except Problem as problem:
            raise Problem(str(problem).replace(folder, str(archive))) from problem


def printable(name: str) -> str:
    """Return a file's name as one line that a spreadsheet will not run as a formula."""
    if not name.isprintable():
        name = "".join(repr(char)[1:-1] if char < " " else char for char in name)
    return f"./{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
