"""Resolve a REF: the workspace, a revision, a DVC experiment, an MLflow run or `champion`.

MLflow is imported only for a REF that Git does not know.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline import params, project
from pipeline.errors import Problem, UnusableResult
from pipeline.results import git, staleness
from pipeline.results.result import Result
from pipeline.results.snapshot import Snapshot
from pipeline.tracking import local

if TYPE_CHECKING:
    from mlflow.entities import Run

    from pipeline.tracking.store import Store

WORKSPACE = "workspace"
CHAMPION = "champion"


@dataclass(frozen=True)
class Reference:
    name: str
    result: Result
    place: "Snapshot | Run"


def resolve(root: Path, name: str) -> Reference:
    if name == WORKSPACE:
        workspace = Snapshot(root)
        return Reference(name, workspace.read_result("the workspace"), workspace)
    if name != CHAMPION and (commit := _find_commit(root, name)):
        snapshot = Snapshot(root, commit)
        return Reference(name, snapshot.read_result(name), snapshot)
    if has_store(root) and (reference := _find_run(root, name)):
        return reference

    if name == CHAMPION:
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


def stale_reasons(reference: Reference) -> list[str]:
    """Return why the result is stale. An MLflow run never is, because it has no source files."""
    if isinstance(reference.place, Snapshot):
        return staleness.changes(reference.place, reference.result.provenance)
    return []


def resolve_current(root: Path, name: str) -> Reference:
    reference = resolve(root, name)
    reasons = stale_reasons(reference)
    if not reasons:
        return reference
    remedy = "Check it out, run `dvc repro`, and commit dvc.lock and results/."
    if reference.name == WORKSPACE:
        remedy = "Run `dvc repro`, with --force if DVC finds nothing to do."
    raise UnusableResult(f"The result in {reference.name} is stale: {'; '.join(reasons)}. {remedy}")


def has_store(root: Path) -> bool:
    return not local.is_absent(project.home(root), params.load(root).tracking)


@contextmanager
def open_store(root: Path) -> Iterator["Store"]:
    settings = params.load(root)
    from pipeline.tracking import commits, store

    with store.opened(project.home(root), settings) as opened:
        commits.link_new(opened)
        yield opened


def _find_commit(root: Path, name: str) -> str | None:
    return (
        git.commit_of(root, name)
        or git.commit_of(root, f"origin/{name}")  # a clone has only one local branch
        or git.commit_of_experiment(root, name)
    )


def _find_run(root: Path, name: str) -> Reference | None:
    with open_store(root) as store:
        from pipeline.tracking import lookup, registry

        if name != CHAMPION:
            run = lookup.run_named(store, name)
        elif champion := registry.champion(store):
            run = registry.run_of(store, champion)
        else:
            run = None
        if run is None:
            return None
        return Reference(name, lookup.read_result(run), run)
