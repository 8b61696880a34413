"""The project's files, in the workspace or at a commit."""

import logging
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline import files, params, project
from pipeline.errors import UnusableResult
from pipeline.files import Files
from pipeline.results import git
from pipeline.results.result import Result


@dataclass(frozen=True)
class Snapshot:
    root: Path
    commit: str | None = None  # None for the workspace

    def read(self, *paths: str) -> dict[str, bytes]:
        if self.commit:
            return git.read(self.root, self.commit, *paths)
        return files.read(self.root, *paths)

    def read_yaml(self, name: str) -> Any:
        """Return the parsed file, or None if it does not exist."""
        return params.read_yaml(self.read(name).get(name, b""), name)

    def read_result(self, where: str) -> Result:
        """Return the result in results/. `where` names this snapshot in messages."""
        content = self.read(project.RESULTS)
        if not content:
            remedy = "there, and commit dvc.lock and results/" if self.commit else "first"
            raise UnusableResult(f"There is no result in {where}. Run `dvc repro` {remedy}.")
        prefix = f"{project.RESULTS}/"
        return Result.open({path.removeprefix(prefix): content[path] for path in content}, where)

    def read_model(self) -> Files | None:
        """Return the files in outputs/model. For a commit, they come from DVC's cache or remote."""
        if self.commit:
            return _read_from_dvc(self.root, self.commit)
        return files.read(self.root / project.MODEL) or None


def _read_from_dvc(root: Path, commit: str) -> Files | None:
    configs = files.read(root / ".dvc", "config", "config.local")
    has_remote = any(b"remote" in config for config in configs.values())
    has_run_here = (root / ".dvc" / "tmp").exists()
    if not has_remote and not has_run_here:
        return None

    from dvc.api import DVCFileSystem

    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    # Paths start at the top of the Git repository, and a project below that is a "subrepo".
    folder = root.resolve().relative_to(git.top_folder(root) or root) / project.MODEL
    with files.scratch_copy({}) as scratch:
        try:
            with closing(DVCFileSystem(root, rev=commit, subrepos=True)) as revision:
                revision.get(f"/{folder.as_posix()}", str(scratch / "model"), recursive=True)
        except Exception:  # the cache and each kind of remote raise their own "not found" errors
            return None
        return files.read(scratch / "model") or None
