"""Check a result's files against one another, and against a new training."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pipeline import params, project
from pipeline.commands.verify import consistency, retrain
from pipeline.data.dataset import SCORED
from pipeline.errors import Damaged, Problem
from pipeline.files import Files
from pipeline.refs import references, stored_models
from pipeline.refs.references import Reference
from pipeline.results import earlier
from pipeline.results.result import CURVES, RECORD, Result
from pipeline.results.snapshot import Snapshot

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    reproduced: bool
    lines: list[str]


def verify(root: Path, name: str) -> Finding:
    try:
        reference = references.resolve(root, name)
    except Damaged as damage:
        return _not_reproduced(name, [str(damage)])
    recorded = reference.result
    faults = list(consistency.figure_faults(recorded))
    notes = []

    model = stored_models.beside(root, reference)
    if model and not recorded.owns(model):
        if name == references.WORKSPACE:  # Git does not switch outputs/ with the branch
            notes.append(f"{project.MODEL} is not this result's model. `dvc checkout` restores it.")
        else:
            faults.append("The stored model is not the one that the result records.")
        model = None
    if faults:
        return _not_reproduced(name, faults)

    log.info(f"Training {name} again in a scratch folder.")
    with tempfile.TemporaryDirectory() as scratch:
        copy = retrain.set_up(root, reference, Path(scratch))
        retrained = retrain.train(root, copy, recorded.provenance.params, name)
        faults = _faults(root, reference, model, copy, retrained)

    is_identical = not _bits_differ(recorded, retrained)
    notes += _changed_circumstances(recorded, retrained)
    if faults:
        return _not_reproduced(name, faults + notes)
    pictures = [n for n in params.differences(recorded.files, retrained.files) if ".png" in n]
    if is_identical and pictures:
        notes.append(
            f"These are now drawn differently, and were not checked: {', '.join(pictures)}."
        )
    if model is None and recorded.model_sha256 != retrained.model_sha256:
        notes.append("The stored model is not available, so it was not checked. Try `dvc pull`.")
    if reasons := references.stale_reasons(reference):
        notes.append(f"The result is real, but stale: {'; '.join(reasons)}.")
    how = "with identical bits" if is_identical else "within tolerance"
    accuracy = recorded.metrics["test_accuracy_mean"]
    return Finding(True, [f"Reproduced {how}: {name}, test accuracy {accuracy:.2%}.", *notes])


def _faults(
    root: Path, reference: Reference, model: Files | None, copy: Snapshot, retrained: Result
) -> list[str]:
    """`copy` is the scratch project in which the result was retrained."""
    recorded = reference.result
    if (
        not _have_same_data(recorded, retrained, reference.name)
        or recorded.seeds != retrained.seeds
    ):
        return ["Its source and parameters give other data or seeds than it records."]

    faults = list(consistency.label_faults(recorded, retrained))
    if isinstance(reference.place, Snapshot):
        # The model's folder states MLflow's version, so it repeats only if that was recorded.
        is_same_record = recorded.files[RECORD] == retrained.files[RECORD]
        is_twin = is_same_record and "mlflow" in recorded.provenance.environment
        faults += consistency.lock_faults(reference.place, recorded, copy if is_twin else None)
    if faults:
        return faults

    if _bits_differ(recorded, retrained):
        faults += _rounding_faults(root, reference, copy, retrained)
    if recorded.model_sha256 == retrained.model_sha256:
        return faults
    if model:
        faults += consistency.model_faults(model, recorded, copy.root / project.DATASET)
    elif (recorded.weights, recorded.provenance) == (retrained.weights, retrained.provenance):
        faults.append("The recorded model is not the one that these weights are saved as.")
    return faults


def _rounding_faults(
    root: Path, reference: Reference, copy: Snapshot, retrained: Result
) -> list[str]:
    from pipeline.commands.verify import rounding  # it loads SciPy, which equal bits do not need

    def train_nudged() -> Result:
        log.info("The bits differ. Training once more, to see how far rounding can move them.")
        nudged = rounding.nudged_params(reference.result.provenance.params)
        return retrain.train(root, copy, nudged, reference.name)

    return rounding.faults(reference.result, retrained, train_nudged)


def _have_same_data(recorded: Result, retrained: Result, name: str) -> bool:
    old, new = recorded.provenance.data, retrained.provenance.data
    if recorded.lists_examples or not retrained.lists_examples:
        return old == new
    if (old.digest, old.classes) != (new.digest, new.classes):
        raise Problem(
            f"{name} is from an earlier release, which read its data differently from this one. "
            "Install that release to verify it, or train it again with `dvc repro`."
        )
    return True


def _not_reproduced(name: str, faults: list[str]) -> Finding:
    return Finding(False, [f"Not reproduced: {name}.", *faults])


def _bits_differ(recorded: Result, retrained: Result) -> bool:
    """Compare the parts from which all the other files, except the charts, are computed."""

    def parts(result: Result) -> list[object]:
        predicted = [result.predictions(split).predicted.tobytes() for split in SCORED]
        return [result.weights, result.losses, predicted, result.files[CURVES]]

    has_other_start = recorded.first_losses != retrained.first_losses
    if has_other_start and earlier.records_first_losses(recorded.format):
        return True
    return parts(recorded) != parts(retrained)


def _changed_circumstances(recorded: Result, retrained: Result) -> list[str]:
    if recorded.format != retrained.format:
        return ["It was made by an earlier release of digitlab, and trained again by this one."]
    old, new = recorded.provenance, retrained.provenance
    moved = params.differences(old.environment, new.environment)
    lines = [f"Environment: {key} was {was} and is now {now}." for key, (was, now) in moved.items()]
    if old.code != new.code:
        lines.append("It was trained again by other code than it records, as after an upgrade.")
    return lines
