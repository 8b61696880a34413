"""Is a recorded result real? Check its files against one another, and against a new training."""

import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipeline import params, project, provenance
from pipeline.console import Problem, note
from pipeline.data.dataset import SCORED, Dataset
from pipeline.files import Files
from pipeline.results import Damaged, Result, summarise
from pipeline.review import references
from pipeline.review.rerun import rerun
from pipeline.snapshots import Snapshot

# In another environment, sums round otherwise, and a deep network amplifies that.
ACCURACY, LOSS, FLIPPED = 0.001, 0.05, 0.01
TOLERANCE = (
    f"mean accuracy within {100 * ACCURACY:g} points, mean loss within {LOSS:.0%}, "
    f"at most {FLIPPED:.0%} of a seed's predictions changed"
)


@dataclass(frozen=True)
class Finding:
    reproduced: bool
    lines: list[str]


def verify(root: Path, name: str) -> Finding:
    try:
        reference = references.resolve(root, name)
    except Damaged as damage:
        return _refuted(name, [str(damage)])
    old, model = reference.result, reference.stored_model()
    faults = list(_miscounted(old))
    if model and not old.owns(model):
        faults.append(f"The model ({project.KERAS_FILE}) is not the one that the result records.")
    if faults:
        return _refuted(name, faults)

    note(f"Training {name} again in a scratch folder.")
    with tempfile.TemporaryDirectory() as scratch:
        again = rerun(reference, Path(scratch))
        new = again.result("the new training")
        moved = params.differences(old.record.environment, new.record.environment)
        different = _different_bits(old, new)
        if (
            old.record.data != new.record.data
            or old.record.weights.keys() != new.record.weights.keys()
        ):
            return _refuted(
                name, ["Its source and parameters give other data or seeds than it records."]
            )
        if different:
            faults += _beyond_tolerance(old, new)
            if not moved:
                faults.append(
                    f"The environment is the same, but these differ: {', '.join(different)}."
                )
            elif old.record.weights == new.record.weights:
                faults += [
                    f"The weights are the same, but {n} differs."
                    for n in different
                    if n.endswith(".csv")
                ]
            if model and not faults:
                faults += _model_disagrees(model, old, Dataset.load(again.root / project.DATASET))
        if reference.snapshot:
            faults += _lock_faults(reference.snapshot, again, old, exact=not different)

    context = [
        f"Environment: {key} was {was} and is now {now}." for key, (was, now) in moved.items()
    ]
    if faults:
        return _refuted(name, faults + context)
    if changes := reference.changes():
        context.append(f"The result is real, but stale: {'; '.join(changes)}.")
    accuracy = f"test accuracy {new.metrics['test_accuracy_mean']:.2%}"
    how = f"within tolerance ({TOLERANCE})" if different else "with identical bits"
    return Finding(True, [f"Reproduced {how}: {name}, {accuracy}.", *context])


def _refuted(name: str, faults: list[str]) -> Finding:
    return Finding(False, [f"Not reproduced: {name}.", *faults])


def _miscounted(result: Result) -> Iterator[str]:
    for split in SCORED:
        counted = summarise(split, result.answers(split), result.record.losses[split])
        for key, recorded in result.metrics.items():
            if counted.get(key, recorded) != recorded:
                yield f"metrics.json has {key} {recorded}, but the predictions give {counted[key]}."


def _different_bits(old: Result, new: Result) -> list[str]:
    def digests(result: Result) -> dict[str, Any]:
        record = result.record
        return {"weights": record.weights, "model": record.model_sha256, **record.files}

    return list(params.differences(digests(old), digests(new)))


def _beyond_tolerance(old: Result, new: Result) -> Iterator[str]:
    for split in SCORED:
        accuracy, loss = f"{split}_accuracy_mean", f"{split}_loss_mean"
        for key, allowed in ((accuracy, ACCURACY), (loss, LOSS * new.metrics[loss])):
            if abs(old.metrics[key] - new.metrics[key]) > allowed:
                yield f"{key} is recorded as {old.metrics[key]}, but is {new.metrics[key]}."
        was, now = old.answers(split), new.answers(split)
        if not np.array_equal(was.labels, now.labels):
            yield f"The labels in {split}_predictions.csv are not the data's."
        elif (flipped := (was.predictions != now.predictions).mean(axis=1).max()) > FLIPPED:
            yield f"Up to {flipped:.2%} of a seed's {split} predictions differ."


def _model_disagrees(model: Files, result: Result, dataset: Dataset) -> Iterator[str]:
    """Where bits cannot vouch for the model, its own answers must."""
    from pipeline.model import export

    said = export.classify(model, dataset.images["test"]).argmax(axis=1)
    if (flipped := (said != result.answers("test").predictions[0]).mean()) > ACCURACY:
        yield f"The model disagrees with {flipped:.2%} of its recorded test predictions."


def _lock_faults(recorded: Snapshot, again: Snapshot, result: Result, exact: bool) -> Iterator[str]:
    try:
        hashes, settings = _locked(recorded.yaml("dvc.lock"))
    except (Problem, TypeError, LookupError, AttributeError):
        yield "dvc.lock is missing or damaged."
        return
    for key, value in settings.items():
        if value != (used := result.record.params.get(key)):
            yield f"dvc.lock has {key} {value}, but the result was made with {used}."
    expected, _ = _locked(again.yaml("dvc.lock"))
    # These hold the environment or depend on its last bits, so the new training cannot vouch.
    unknown = set() if exact else {project.MODEL}
    if again.result("the new training").fingerprint != result.fingerprint:
        unknown.add(project.SEEDS)
    for (stage, path), md5 in expected.items():
        folder, _, name = path.partition("/")
        if folder == project.RESULTS and name in result.files:
            md5 = hashlib.md5(result.files[name], usedforsecurity=False).hexdigest()
        if path not in unknown and hashes.get((stage, path)) != md5:
            yield f"dvc.lock has the wrong hash for {path} in the {stage} stage."


def _locked(lock: Any) -> tuple[dict[tuple[str, str], str], dict[str, Any]]:
    """The hash of each (stage, path), and the parameters."""
    hashes: dict[tuple[str, str], str] = {}
    settings: dict[str, Any] = {}
    for name in provenance.TRAINING_STAGES:
        stage = lock["stages"][name]
        hashes |= {(name, entry["path"]): entry["md5"] for entry in stage["deps"] + stage["outs"]}
        settings |= params.flatten(stage.get("params", {}).get("params.yaml", {}))
    return hashes, settings
