"""Tag each run with the commit that holds its result, which is usually made after the run."""

from contextlib import suppress

from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from pipeline import files, project
from pipeline.errors import Problem
from pipeline.results import git, staleness
from pipeline.results.result import RECORD
from pipeline.results.snapshot import Snapshot
from pipeline.tracking import local, lookup, runs, tags
from pipeline.tracking.store import Store

WATCHED_PATHS = [f"{project.RESULTS}/{RECORD}", "params.yaml", project.MODELS]
NEWEST_COMMITS = 50
CLOCK_SLACK_SECONDS = 600
SEEN_FILE = f"{local.FOLDER}/seen_commits"


def link_new(store: Store) -> None:
    """Link runs to the commits that were not seen before. With none, this costs one Git call."""
    times = git.times_of_commits(store.home, WATCHED_PATHS, NEWEST_COMMITS)
    seen = files.read(store.home, SEEN_FILE).get(SEEN_FILE, b"").decode().split()
    unseen = [commit for commit in times if commit not in seen]
    if not unseen:
        return
    # The user may have only read access. A later command then tries again.
    with suppress(MlflowException), store.lock:
        experiment = store.client.get_experiment_by_name(store.name)
        if experiment and experiment.lifecycle_stage == "active":
            start = (experiment.creation_time or 0) / 1000 - CLOCK_SLACK_SECONDS
            for commit in reversed(unseen):
                if times[commit] >= start:
                    _link(store, commit)
        files.write(store.home, {SEEN_FILE: "\n".join(times).encode()})


def _link(store: Store, commit: str) -> None:
    snapshot = Snapshot(store.home, commit)
    try:
        result = snapshot.read_result(commit)
        unlinked = [
            run for run in lookup.runs_of_result(store, result) if _lacks_commit(store, run)
        ]
        if not unlinked or staleness.changes(snapshot, result.provenance):
            return
    except Problem:  # the commit has no readable result
        return
    branches = git.branches_with(store.home, commit)
    for run in unlinked:
        branch = run.data.tags.get(tags.BRANCH)
        if branch not in branches:
            branch = next(iter(branches), None)
        runs.set_tags(store, run.info.run_id, tags.of_commit(commit, branch, dirty=False))


def _lacks_commit(store: Store, run: Run) -> bool:
    """Return whether the run has no commit, or one that an amend or rebase left on no branch."""
    commit = tags.holding_commit(run.data.tags)
    if commit is None:
        return True
    is_known = git.commit_of(store.home, commit) is not None  # if not, it is from another clone
    return is_known and not git.branches_with(store.home, commit)
