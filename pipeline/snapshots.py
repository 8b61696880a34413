"""The project's files, in the workspace or at a commit, and whether their result is stale."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from pipeline import files, git, params, project, provenance
from pipeline.console import Problem
from pipeline.results import Record, Result


@dataclass(frozen=True)
class Snapshot:
    root: Path
    commit: str | None = None  # None: the workspace

    def read(self, *paths: str) -> dict[str, bytes]:
        """The files at or below these paths."""
        if self.commit:
            return git.read(self.root, self.commit, *paths)
        found = (file for path in paths for file in files.walk(self.root / path))
        return {file.relative_to(self.root).as_posix(): file.read_bytes() for file in found}

    def yaml(self, name: str) -> Any:
        return params.read_yaml(self.read(name).get(name, b""), name)

    def result(self, where: str) -> Result:
        found = self.read(project.RESULTS)
        if not found:
            remedy = "there, and commit dvc.lock and results/" if self.commit else "first"
            raise Problem(f"There is no result in {where}. Run `dvc repro` {remedy}.")
        return Result.open({name.partition("/")[2]: found[name] for name in found}, where)

    def holds(self, result: Result) -> bool:
        """Whether this very result is here, with the parameters and code that made it."""
        path = f"{project.RESULTS}/result.json"
        return self.read(path).get(path) == result.files["result.json"] and not self.changes(
            result.record
        )

    def changes(self, record: Record) -> list[str]:
        """What differs here from what the result was made with. Any at all makes it stale."""
        changed = params.differences(record.params, self._params(record))
        found = [f"{key} was {old} and is now {new}" for key, (old, new) in changed.items()]
        if code := self.changed_code(record):
            more = f" and {len(code) - 3} more" if code[3:] else ""
            found.append(f"the code changed ({', '.join(code[:3])}{more})")
        if self.source_digest(record) not in (None, record.data.source_digest):
            found.append(f"the data changed ({record.params['data.source']})")
        return found

    def changed_code(self, record: Record) -> list[str]:
        now = {name: files.sha256(code) for name, code in self.read(*record.code).items()}
        if not now:  # a project from `digitlab init`, whose code is the installed package
            if self.commit:
                return []
            now = provenance.code(*provenance.TRAINING_STAGES)
        return [name for name, digest in record.code.items() if now.get(name) != digest]

    def source_digest(self, record: Record) -> str | None:
        """The digest of the result's data source as it is here, or None if that cannot be told."""
        source = record.params["data.source"]
        if not self.commit:
            path = self.root / source
            return provenance.source_digest(path) if path.exists() else None
        source = Path(os.path.relpath(self.root / source, self.root)).as_posix()
        held = self.read(source)
        if not held:
            return self._pointer_moved(source)
        ignored = git.text(self.root, "ls-files", "-zoi", "--exclude-standard", "--", source)
        if any(name.endswith(".dvc") for name in held) or any(map(_counts, ignored.split("\0"))):
            return None  # Git holds only a part of the folder
        inside = {PurePosixPath(name).relative_to(source).as_posix(): held[name] for name in held}
        return provenance.combine(
            {name: _digest(inside[name]) for name in inside if name == "." or _counts(name)}
        )

    def _pointer_moved(self, source: str) -> str | None:
        """For data under `dvc add`: its new hash, if that is not the one in dvc.lock."""
        try:
            added = self.yaml(f"{source}.dvc")["outs"][0]["md5"]
            deps = self.yaml("dvc.lock")["stages"]["download"]["deps"]
            return None if added in [dep["md5"] for dep in deps] else str(added)
        except (TypeError, LookupError):
            return None

    def _params(self, record: Record) -> dict[str, Any]:
        """Read leniently: another revision may know networks and keys that this one does not."""
        try:
            written = params.flatten(self.yaml("params.yaml"))
        except AttributeError as error:
            raise Problem("params.yaml should hold sections of `key: value` lines.") from error
        return {k: v for k, v in params.Recipe().flat().items() if k in record.params} | written


def _counts(name: str) -> bool:
    return bool(name) and not any(map(files.is_stray, name.split("/")))


def _digest(blob: bytes) -> str:
    """The SHA-256 of a file's content, which a Git LFS pointer states."""
    pointer = re.match(rb"version \S+git-lfs\S+\noid sha256:(\w{64})", blob)
    return pointer[1].decode() if pointer else files.sha256(blob)
