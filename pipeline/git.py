"""The few questions that digitlab asks of Git. Names go in as arguments, never as options."""

import io
import subprocess
from pathlib import Path


def ask(root: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """Git's output, or nothing if it fails: no repository and no such revision look alike."""
    command = ["git", "--literal-pathspecs", "--no-optional-locks", *arguments]
    done = subprocess.run(command, cwd=root, input=stdin, capture_output=True)
    return b"" if done.returncode else done.stdout


def text(root: Path, *arguments: str) -> str:
    return ask(root, *arguments).decode(errors="replace").strip()


def commit_of(root: Path, revision: str) -> str | None:
    query = f"{revision}^{{commit}}"
    return text(root, "rev-parse", "--verify", "--quiet", "--end-of-options", query) or None


def branch_of(root: Path, revision: str) -> str | None:
    name = text(root, "rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", revision)
    for prefix in ("refs/heads/", "refs/remotes/origin/"):
        if name.startswith(prefix):
            return name.removeprefix(prefix)
    return None


def experiment(root: Path, name: str) -> str | None:
    """The commit of the newest DVC experiment of this name."""
    layout = "--format=%(objectname) %(refname:lstrip=4)"
    listing = text(root, "for-each-ref", "--sort=-committerdate", layout, "refs/exps/??/*/*")
    pairs = (line.split(" ", 1) for line in listing.splitlines())
    return next((commit for commit, found in pairs if found == name), None)


def is_shallow(root: Path) -> bool:
    return text(root, "rev-parse", "--is-shallow-repository") == "true"


def read(root: Path, commit: str, *paths: str) -> dict[str, bytes]:
    """The regular files at or below these paths, relative to `root`."""
    listing = ask(root, "ls-tree", "-r", "-z", commit, "--", *paths).split(b"\0")[:-1]
    entries = [entry.split(b"\t", 1) for entry in listing if entry.startswith(b"100")]
    wanted = b"".join(about.split()[2] + b"\n" for about, _ in entries)
    blobs = io.BytesIO(ask(root, "cat-file", "--batch", stdin=wanted) if entries else b"")
    found = {}
    for _, name in entries:
        if len(header := blobs.readline().split()) == 3:
            found[name.decode(errors="surrogateescape")] = blobs.read(int(header[2]) + 1)[:-1]
    return found
