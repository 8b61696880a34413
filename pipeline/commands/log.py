"""digitlab log: make sure that results are in MLflow."""

from pathlib import Path

from pipeline import project
from pipeline.refs import references, stored_models
from pipeline.refs.references import Reference
from pipeline.results import git
from pipeline.results.snapshot import Snapshot
from pipeline.tracking import lookup, runs, tags
from pipeline.tracking.store import Store


def log(root: Path, names: list[str]) -> list[tuple[str, str]]:
    """Return the id and the name of each result's run."""
    resolved = [references.resolve(root, name) for name in names]
    with references.open_store(root) as store:
        return [(log_reference(root, store, one), one.result.name) for one in resolved]


def log_reference(root: Path, store: Store, reference: Reference) -> str:
    place = reference.place
    if not isinstance(place, Snapshot) and not lookup.is_deleted(place):
        return str(place.info.run_id)
    return runs.log(
        store,
        reference.result,
        lambda: stored_models.of_result(root, reference),
        _git_tags(root, reference),
        project.training_seconds(root, reference.result.fingerprint),
    )


def _git_tags(root: Path, reference: Reference) -> dict[str, str]:
    if not isinstance(reference.place, Snapshot):
        return {}
    commit = reference.place.commit
    if commit is None:
        return tags.of_workspace(root, reference.result)
    is_stale = bool(references.stale_reasons(reference))
    run_tags = tags.of_commit(commit, git.branch_of(root, reference.name), dirty=is_stale)
    if git.commit_of_experiment(root, reference.name) == commit:
        run_tags[tags.EXPERIMENT] = reference.name
    return run_tags
