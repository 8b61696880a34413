"""Find a result's trained model: in the workspace, in DVC's cache or remote, or in MLflow."""

import logging
from pathlib import Path

from pipeline.errors import Problem
from pipeline.files import Files
from pipeline.refs.references import Reference, has_store, open_store, stale_reasons
from pipeline.results.snapshot import Snapshot

log = logging.getLogger(__name__)


def to_predict_with(root: Path, reference: Reference) -> Files:
    model = of_result(root, reference) or of_equal_run(root, reference)
    if model is None:
        raise Problem(
            f"The model of {reference.name} is not available. Run `dvc pull`, or `dvc repro` there."
        )
    if reasons := stale_reasons(reference):
        log.info(f"This model is from before these changes: {'; '.join(reasons)}.")
    return model


def beside(root: Path, reference: Reference) -> Files | None:
    """Return the model that is stored with the result, without checking that they match."""
    if isinstance(reference.place, Snapshot):
        return reference.place.read_model()
    with open_store(root) as store:
        from pipeline.tracking import logged_models

        return logged_models.read(store, reference.place)


def of_result(root: Path, reference: Reference) -> Files | None:
    """Return the model that matches the result, from the workspace or from the result's place."""
    model = Snapshot(root).read_model()  # the workspace's is the quickest to read
    if not (model and reference.result.owns(model)):
        model = beside(root, reference)
    return model if model and reference.result.owns(model) else None


def of_equal_run(root: Path, reference: Reference) -> Files | None:
    """Return the model of the result's MLflow run, which has the same weights and predictions."""
    if not has_store(root):
        return None
    with open_store(root) as store:
        from pipeline.tracking import logged_models, lookup

        for run in filter(lookup.is_finished, lookup.runs_of_result(store, reference.result)):
            model = logged_models.read(store, run)
            if model and lookup.read_result(run).owns(model):
                return model
    return None
