"""What a REF names: the workspace, a revision, a DVC experiment, an MLflow run or `champion`."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline import files, git, params, project
from pipeline.console import Problem
from pipeline.files import Files
from pipeline.results import Result
from pipeline.snapshots import Snapshot
from pipeline.tracking import lineage, local

if TYPE_CHECKING:
    from mlflow.entities import Run

    from pipeline.tracking.store import Store

WORKSPACE = "workspace"


@dataclass(frozen=True)
class Reference:
    root: Path
    name: str
    result: Result
    snapshot: Snapshot | None = None  # where the result lies, unless that is MLflow
    run: "Run | None" = None
    tags: dict[str, str] = field(default_factory=dict)

    def changes(self) -> list[str]:
        return self.snapshot.changes(self.result.record) if self.snapshot else []

    def require_current(self) -> None:
        if changes := self.changes():
            remedy = "Run `dvc repro`."
            if self.name != WORKSPACE:
                remedy = "Check it out, run `dvc repro`, and commit dvc.lock and results/."
            raise Problem(f"The result in {self.name} is stale: {'; '.join(changes)}. {remedy}")

    def stored_model(self) -> Files | None:
        """The model that lies with the result, be it the right one or not."""
        if self.snapshot is None:
            return self._logged_model()
        if self.snapshot.commit:
            return _from_dvc(self.root, self.snapshot.commit)
        return files.read(self.root / project.MODEL) or None

    def model(self) -> Files | None:
        """The result's own model, from the nearest place that has it."""

        def places() -> Iterator[Files | None]:
            yield files.read(self.root / project.MODEL)
            yield self.stored_model()
            if self.snapshot:
                yield self._logged_model()

        return next((model for model in places() if model and self.result.owns(model)), None)

    def log(self, store: "Store") -> str:
        """Make sure that the result is in MLflow, and return its run's id."""
        from pipeline.tracking import runs

        if self.run and self.run.info.lifecycle_stage == "active":
            return str(self.run.info.run_id)
        tags = self.tags
        if self.snapshot and self.snapshot.commit:
            branch = git.branch_of(self.root, self.name)
            tags = tags | lineage.of_commit(self.snapshot.commit, branch, bool(self.changes()))
        elif self.snapshot:
            tags = lineage.of_workspace(self.root, self.result)
        return runs.log(store, self.result, self.model, tags)

    def _logged_model(self) -> Files | None:
        if not has_store(self.root):
            return None
        with open_store(self.root) as store:
            from pipeline.tracking import runs

            found = (
                [self.run]
                if self.run
                else runs.tagged(store, runs.FINGERPRINT, self.result.fingerprint)
            )
            return next(filter(None, (runs.read_model(store, run) for run in found)), None)


def resolve(root: Path, name: str) -> Reference:
    if name == WORKSPACE:
        return Reference(root, name, Snapshot(root).result("the workspace"), Snapshot(root))
    if name != "champion":
        # A clone has only one local branch, so `main` may be `origin/main`.
        commit, tags = git.commit_of(root, name) or git.commit_of(root, f"origin/{name}"), {}
        if not commit and (commit := git.experiment(root, name)):
            tags = {lineage.EXPERIMENT: name}
        if commit:
            snapshot = Snapshot(root, commit)
            return Reference(root, name, snapshot.result(name), snapshot, tags=tags)
    if has_store(root):
        with open_store(root) as store:
            from pipeline.tracking import registry, runs

            if run := registry.champion(store) if name == "champion" else runs.find(store, name):
                return Reference(root, name, runs.read_result(store, run), run=run)
    if name == "champion":
        raise Problem("There is no champion yet. Name one with `digitlab promote`.")
    if git.is_shallow(root):
        raise Problem(
            f"{name} was not found, and this is a shallow clone. Fetch the rest with `git fetch "
            "--unshallow origin '+refs/heads/*:refs/remotes/origin/*'`, or in GitHub Actions set "
            "`fetch-depth: 0`."
        )
    raise Problem(
        f"{name} is not a Git revision, a DVC experiment or an MLflow run. "
        "Try `git fetch`, or look it up with `dvc exp list -A` or `digitlab runs`."
    )


def has_store(root: Path) -> bool:
    return not local.is_absent(root, params.load(root).tracking)


def open_store(root: Path) -> "AbstractContextManager[Store]":
    settings = params.load(root).tracking
    from pipeline.tracking import store

    return store.opened(root, settings)


def _from_dvc(root: Path, commit: str) -> Files | None:
    """The commit's model, if DVC's cache or remote has it."""
    config = root / ".dvc" / "config"
    if not (root / ".dvc" / "tmp").exists() and not (
        config.exists() and b"remote" in config.read_bytes()
    ):
        return None  # DVC has never run here, and has nowhere to fetch from
    from dvc.api import DVCFileSystem

    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "model")
        try:
            DVCFileSystem(str(root), rev=commit).get(project.MODEL, str(target), recursive=True)
        except Exception:  # the cache and each kind of remote have their own errors for "not here"
            return None
        return files.read(target) or None
