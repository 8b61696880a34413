"""Give runs the commits that hold them. A result is usually logged before it is committed."""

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

DECIDING_PATHS = [f"{project.RESULTS}/{RECORD}", "params.yaml", project.MODELS]
NEWEST_COMMITS = 50
CLOCK_SLACK_SECONDS = 600
SEEN_FILE = f"{local.FOLDER}/seen_commits"


def link_new(store: Store) -> None:
    """Look at each commit once. With none that is new, this costs one call of Git."""
    times = git.times_of_commits(store.home, DECIDING_PATHS, NEWEST_COMMITS)
    seen = files.read(store.home, SEEN_FILE).get(SEEN_FILE, b"").decode().split()
    unseen = [commit for commit in times if commit not in seen]
    if not unseen:
        return
    # A reader may lack the right to write. A later command then tries again.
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
        waiting = [run for run in lookup.runs_of_result(store, result) if _lacks_commit(store, run)]
        if not waiting or staleness.changes(snapshot, result.provenance):
            return
    except Problem:  # it holds no result that can be read
        return
    branches = git.branches_with(store.home, commit)
    for run in waiting:
        branch = run.data.tags.get(tags.BRANCH)
        if branch not in branches:
            branch = next(iter(branches), None)
        runs.set_tags(store, run.info.run_id, tags.of_commit(commit, branch, dirty=False))


def _lacks_commit(store: Store, run: Run) -> bool:
    """An amend or a rebase leaves a commit on no branch. One that is unknown here is a peer's."""
    commit = tags.holding_commit(run.data.tags)
    if commit is None:
        return True
    is_known = git.commit_of(store.home, commit) is not None
    return is_known and not git.branches_with(store.home, commit)
