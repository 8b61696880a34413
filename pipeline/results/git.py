"""Query Git. Names from the user are always passed as arguments, never as options."""

import io
import re
import subprocess
from pathlib import Path


def commit_of(root: Path, revision: str) -> str | None:
    query = f"{revision}^{{commit}}"
    return _text(root, "rev-parse", "--verify", "--quiet", "--end-of-options", query) or None


def branch_of(root: Path, revision: str) -> str | None:
    ref = _text(root, "rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", revision)
    return _branch_name(ref)


def commit_of_experiment(root: Path, name: str) -> str | None:
    """Return the commit of the newest DVC experiment with this name."""
    layout = "--format=%(objectname) %(refname:lstrip=4)"
    listing = _text(root, "for-each-ref", "--sort=-committerdate", layout, "refs/exps/??/*/*")
    for line in listing.splitlines():
        commit, _, experiment = line.partition(" ")
        if experiment == name:
            return commit
    return None


def commits_that_changed(root: Path, paths: list[str], limit: int) -> list[str]:
    """Return the commits on any ref that changed these paths, newest first."""
    return _text(root, "rev-list", "--all", f"--max-count={limit}", "--", *paths).split()


def times_of_commits(root: Path, paths: list[str], limit: int) -> dict[str, int]:
    """Return the time of each commit on any branch that changed these paths, newest first."""
    options = ["--branches", "--remotes", "--timestamp", f"--max-count={limit}"]
    lines = _text(root, "rev-list", *options, "--", *paths).splitlines()
    return {commit: int(time) for time, commit in map(str.split, lines)}


def branches_with(root: Path, commit: str) -> list[str]:
    """Return the branches that contain this commit, local ones first."""
    listing = _text(root, "for-each-ref", f"--contains={commit}", "--format=%(refname)")
    return [branch for ref in listing.split() if (branch := _branch_name(ref))]


def top_folder(folder: Path) -> Path | None:
    top = _text(folder, "rev-parse", "--show-toplevel")
    return Path(top).resolve() if top else None


def is_shallow(root: Path) -> bool:
    return _text(root, "rev-parse", "--is-shallow-repository") == "true"


def is_ignored(root: Path, path: str) -> bool:
    """Return whether Git ignores this path in the workspace. The path need not exist."""
    command = ["git", "check-ignore", "--quiet", "--no-index", "--", path]
    return subprocess.run(command, cwd=root, capture_output=True).returncode == 0


def ignored_files(root: Path, path: str) -> list[str]:
    listing = _text(
        root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", path
    )
    return listing.split("\0")[:-1]


def read(root: Path, commit: str, *paths: str) -> dict[str, bytes]:
    """Read a commit's regular files at or below these paths, which are relative to `root`."""
    object_ids = {}
    for entry in _run(root, "ls-tree", "-r", "-z", commit, "--", *paths).split(b"\0")[:-1]:
        details, name = entry.split(b"\t", 1)
        mode, _, object_id = details.split()
        if mode.startswith(b"100"):  # Skip links and submodules.
            object_ids[name.decode(errors="surrogateescape")] = object_id
    if not object_ids:
        return {}

    # Git answers each id with "ID blob SIZE", the content and a newline, or with "ID missing".
    request = b"".join(object_id + b"\n" for object_id in object_ids.values())
    answers = io.BytesIO(_run(root, "cat-file", "--batch", stdin=request))
    content = {}
    for path in object_ids:
        header = answers.readline().split()
        if len(header) == 3:
            content[path] = answers.read(int(header[2]))
            answers.readline()
    return content


def _branch_name(ref: str) -> str | None:
    match = re.fullmatch("refs/(?:heads|remotes/[^/]+)/(.+)", ref)
    return match[1] if match and match[1] != "HEAD" else None


def _run(root: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """Return Git's output, or nothing if it fails, as for a missing repository or revision."""
    command = ["git", "--literal-pathspecs", "--no-optional-locks", *arguments]
    process = subprocess.run(command, cwd=root, input=stdin, capture_output=True)
    return b"" if process.returncode else process.stdout


def _text(root: Path, *arguments: str) -> str:
    return _run(root, *arguments).decode(errors="replace").strip()
