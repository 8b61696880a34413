"""The tags that tie a run to Git and DVC."""

from collections.abc import Mapping
from pathlib import Path

from pipeline import git
from pipeline.results import Result
from pipeline.snapshots import Snapshot

COMMIT, BRANCH, DIRTY = "git.commit", "git.branch", "git.dirty"
EXPERIMENT, SWEEP = "dvc.experiment", "sweep"


def of_commit(commit: str | None, branch: str | None, dirty: bool) -> dict[str, str]:
    # MLflow's own tags fill its run page, but its comparison page hides them.
    tags = {COMMIT: commit, "mlflow.source.git.commit": commit, DIRTY: str(dirty).lower()}
    tags |= {BRANCH: branch, "mlflow.source.git.branch": branch}
    return {key: value for key, value in tags.items() if value}


def of_workspace(root: Path, result: Result | None, base: str | None = None) -> dict[str, str]:
    """Dirty means that the commit does not hold this result: it is the one before the change."""
    commit = base or git.commit_of(root, "HEAD")
    held = commit and result and Snapshot(root, commit).holds(result)
    return of_commit(commit, git.branch_of(root, "HEAD"), dirty=not held)


def news(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """What a run that is logged again should gain. It keeps the first commit that holds it."""
    committed = old.get(DIRTY) != "false" and new.get(DIRTY) == "false"
    tags = {k: v for k, v in new.items() if (committed if "git." in k else k not in old)}
    if SWEEP in new and new[SWEEP] not in (sweeps := old.get(SWEEP, "").split()):
        tags[SWEEP] = " ".join([*sweeps[-100:], new[SWEEP]])
    return tags
