"""Check a result's files against one another, and against a new training."""

import json
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipeline import params, project
from pipeline.commands import references, stored_models
from pipeline.commands.verify import lock
from pipeline.commands.verify.retrain import retrain
from pipeline.data.dataset import SCORED, Dataset
from pipeline.errors import Damaged
from pipeline.files import Files
from pipeline.results import scoring
from pipeline.results.result import CURVES, METRICS, Result, predictions_file
from pipeline.results.snapshot import Snapshot
from pipeline.training import startup

# In another environment, sums round otherwise, and a deep network amplifies that.
MAX_ACCURACY_GAP = 0.001
MAX_LOSS_GAP = 0.05  # as a share of the loss
MAX_CHANGED_PREDICTIONS = 0.01
TOLERANCE = (
    f"mean accuracy within {100 * MAX_ACCURACY_GAP:g} points, mean loss within "
    f"{MAX_LOSS_GAP:.0%}, at most {MAX_CHANGED_PREDICTIONS:.0%} of a seed's predictions changed"
)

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
    old = reference.result
    model = stored_models.beside(root, reference)
    faults = list(_miscounted_metrics(old))
    if model and not old.owns(model):
        faults.append("The stored model is not the one that the result records.")
    if faults:
        return _not_reproduced(name, faults)

    log.info(f"Training {name} again in a scratch folder.")
    with tempfile.TemporaryDirectory() as scratch:
        retrained = retrain(root, reference, Path(scratch))
        new = retrained.read_result("the new training")
        if old.provenance.data != new.provenance.data or old.seeds != new.seeds:
            fault = "Its source and parameters give other data or seeds than it records."
            return _not_reproduced(name, [fault])

        context = _changed_circumstances(old, new)
        different = _different_bits(old, new)
        if different:
            faults += _beyond_tolerance(old, new)
            if not context:
                faults.append(
                    f"The environment is the same, but these differ: {', '.join(different)}."
                )
        if model and not faults and not new.owns(model):
            faults += _model_faults(model, old, Dataset.load(retrained.root / project.DATASET))
        if isinstance(reference.place, Snapshot):
            # Format 1 does not record MLflow's version, which the model's folder holds.
            is_twin = old.format > 1 and old.provenance == new.provenance and not different
            is_twin = is_twin and old.model_sha256 == new.model_sha256
            faults += lock.faults(reference.place, old, retrained if is_twin else None)

    if faults:
        return _not_reproduced(name, faults + context)
    if reasons := references.stale_reasons(reference):
        context.append(f"The result is real, but stale: {'; '.join(reasons)}.")
    how = f"within tolerance ({TOLERANCE})" if different else "with identical bits"
    accuracy = new.metrics["test_accuracy_mean"]
    return Finding(True, [f"Reproduced {how}: {name}, test accuracy {accuracy:.2%}.", *context])


def _not_reproduced(name: str, faults: list[str]) -> Finding:
    return Finding(False, [f"Not reproduced: {name}.", *faults])


def _miscounted_metrics(result: Result) -> Iterator[str]:
    predictions = {split: result.predictions(split) for split in SCORED}
    summary = scoring.summary_files(predictions, result.losses, result.provenance.data.classes)
    counted = json.loads(summary[METRICS])
    for key, recorded in result.metrics.items():
        if counted.get(key, recorded) != recorded:
            yield f"{METRICS} has {key} {recorded}, but the predictions give {counted[key]}."


def _changed_circumstances(old: Result, new: Result) -> list[str]:
    if old.format != new.format:
        return ["It was made by an earlier release of digitlab, and trained again by this one."]
    moved = params.differences(old.provenance.environment, new.provenance.environment)
    lines = [f"Environment: {key} was {was} and is now {now}." for key, (was, now) in moved.items()]
    if old.provenance.code != new.provenance.code:
        lines.append("It was trained again by other code than it records, as after an upgrade.")
    return lines


def _different_bits(old: Result, new: Result) -> list[str]:
    """The pictures are left out: they follow the chart code, which no result depends on."""

    def parts(result: Result) -> dict[str, Any]:
        names = [*map(predictions_file, SCORED), CURVES, "classes.json"]
        content = {name: result.files[name] for name in names}
        return {"weights": result.weights, "losses": result.losses, **content}

    return list(params.differences(parts(old), parts(new)))


def _beyond_tolerance(old: Result, new: Result) -> Iterator[str]:
    for split in SCORED:
        accuracy, loss = f"{split}_accuracy_mean", f"{split}_loss_mean"
        for key, gap in ((accuracy, MAX_ACCURACY_GAP), (loss, MAX_LOSS_GAP * new.metrics[loss])):
            if abs(old.metrics[key] - new.metrics[key]) > gap:
                yield f"{key} is recorded as {old.metrics[key]}, but is {new.metrics[key]}."
        recorded, retrained = old.predictions(split), new.predictions(split)
        if not np.array_equal(recorded.labels, retrained.labels):
            yield f"The labels in {predictions_file(split)} are not the data's."
            continue
        changed = (recorded.predicted != retrained.predicted).mean(axis=1).max()
        if changed > MAX_CHANGED_PREDICTIONS or (changed and old.weights == new.weights):
            yield f"Up to {changed:.2%} of a seed's answers in {predictions_file(split)} differ."


def _model_faults(model: Files, result: Result, dataset: Dataset) -> Iterator[str]:
    """Check that the stored model gives the recorded predictions."""
    startup.load_tensorflow(1)
    from pipeline.training import export

    predicted = export.classify(model, dataset.images["test"]).argmax(axis=1)
    changed = (predicted != result.predictions("test").predicted[0]).mean()
    if changed > MAX_ACCURACY_GAP:
        yield f"The model disagrees with {changed:.2%} of its recorded test predictions."
