"""The tags by which a run is found, and that tie it to Git, DVC and sweeps."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from pipeline import files, project
from pipeline.results import git, staleness
from pipeline.results.result import Result
from pipeline.results.snapshot import Snapshot

FINGERPRINT = "digitlab.fingerprint"
TRIAL = "digitlab.trial"
FAILURE = "digitlab.failure"
COMMIT = "git.commit"
BRANCH = "git.branch"
DIRTY = "git.dirty"  # "true" if the commit does not hold the run's result
EXPERIMENT = "dvc.experiment"
SWEEP = "sweep"
DATA_NAME = "data.name"
DATA_DIGEST = "data.digest"
MODEL_CODE = "model.code"  # it distinguishes runs that differ only by an edit of the model
DESCRIPTION = "mlflow.note.content"

# A run can belong to many sweeps and trials, so these tags list the newest, separated by spaces.
LIST_TAGS = (SWEEP, TRIAL)
MAX_LISTED = 50


def is_sweep_name(name: str) -> bool:
    return re.fullmatch("sweep-[0-9a-f]{6}", name) is not None


def of_result(result: Result) -> dict[str, str]:
    provenance = result.provenance
    tags = {
        FINGERPRINT: result.fingerprint,
        TRIAL: provenance.trial_key(),
        DATA_NAME: provenance.data.name,
        DATA_DIGEST: provenance.data.digest,
        MODEL_CODE: files.combine(staleness.recorded_code(provenance, project.MODELS))[:6],
    }
    for key, value in provenance.environment.items():
        tags[key if key == "device" else f"env.{key}"] = value
    return tags


def of_commit(commit: str | None, branch: str | None, dirty: bool) -> dict[str, str]:
    # MLflow's own tags fill its run page, but its comparison page hides them.
    tags = {DIRTY: str(dirty).lower()}
    if commit:
        tags[COMMIT] = commit
    if commit and not dirty:  # otherwise the page would link to a commit with another result
        tags["mlflow.source.git.commit"] = commit
    if branch:
        tags[BRANCH] = tags["mlflow.source.git.branch"] = branch
    return tags


def of_workspace(root: Path, result: Result | None) -> dict[str, str]:
    """A result is usually logged before it is committed, so HEAD is the commit before it."""
    root = project.home(root)
    commit = os.environ.get("DVC_EXP_BASELINE_REV") or git.commit_of(root, "HEAD")
    is_committed = commit and result and staleness.holds(Snapshot(root, commit), result)
    tags = of_commit(commit, git.branch_of(root, "HEAD"), dirty=not is_committed)
    if experiment := os.environ.get("DVC_EXP_NAME"):
        tags[EXPERIMENT] = experiment
    return tags


def holding_commit(tags: Mapping[str, str]) -> str | None:
    return tags.get(COMMIT) if tags.get(DIRTY) == "false" else None


def to_update(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """Return the tags to set when a run is logged again. It keeps its first holding commit."""
    gains_its_commit = holding_commit(new) and not holding_commit(old)
    updates = {}
    for key, value in new.items():
        if "git." in key:
            if gains_its_commit:
                updates[key] = value
        elif key in LIST_TAGS:
            listed = old.get(key, "").split()
            if value not in listed:
                updates[key] = " ".join([*listed, value][-MAX_LISTED:])
        elif key not in old:
            updates[key] = value
    return updates
