"""Find a result's trained model: in the workspace, in DVC's cache or remote, or in MLflow."""

from pathlib import Path

from pipeline.commands.references import Reference, has_store, open_store
from pipeline.files import Files
from pipeline.results.snapshot import Snapshot


def beside(root: Path, reference: Reference) -> Files | None:
    """The model that lies with the result, be it the right one or not."""
    if isinstance(reference.place, Snapshot):
        return reference.place.read_model()
    with open_store(root) as store:
        from pipeline.tracking import lookup

        return lookup.read_model(store, reference.place)


def of_result(root: Path, reference: Reference) -> Files | None:
    """The result's own model, from the workspace or from beside the result."""
    model = Snapshot(root).read_model()
    if model and reference.result.owns(model):
        return model
    model = beside(root, reference)
    if model and reference.result.owns(model):
        return model
    return None


def of_equal_run(root: Path, reference: Reference) -> Files | None:
    """The model of the result's MLflow run, which has the same weights and predictions."""
    if not has_store(root):
        return None
    with open_store(root) as store:
        from pipeline.tracking import lookup

        for run in filter(lookup.is_finished, lookup.runs_of_result(store, reference.result)):
            model = lookup.read_model(store, run)
            if model and lookup.read_result(run).owns(model):
                return model
    return None
