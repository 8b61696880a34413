"""Check that a result's figures, its stored model and dvc.lock agree with one another."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipeline import params, project
from pipeline.data.dataset import SCORED
from pipeline.errors import Problem
from pipeline.files import Files
from pipeline.results import scoring
from pipeline.results.result import CLASSES, CURVES, EXAMPLES, METRICS, Result, predictions_file
from pipeline.results.snapshot import Snapshot
from pipeline.training import startup

MAX_FIGURE_GAP = 1.5e-6  # figures are written with six decimals
NEAR_TIE = 0.01  # two probabilities this close can change places on another machine
MAX_NEAR_TIES = 0.002  # as a share of the examples


def figure_faults(result: Result) -> Iterator[str]:
    try:
        counted = scoring.count_metrics(result)
        for key, recorded in result.metrics.items():
            if key not in counted:
                yield f"{METRICS} has {key}, which digitlab does not write."
            elif abs(counted[key] - recorded) > MAX_FIGURE_GAP:
                yield f"{METRICS} has {key} {recorded}, but the predictions give {counted[key]}."
        if json.loads(result.files[CLASSES]) != scoring.count_classes(result):
            yield f"{CLASSES} has other precisions or recalls than the predictions give."
        yield from _curve_faults(result)
    except (ValueError, TypeError, LookupError, AttributeError):
        yield "The files of results/ do not fit together."


def _curve_faults(result: Result) -> Iterator[str]:
    """A seed's model comes from the last point of its curve or, with patience, from the best."""
    has_patience = result.provenance.params.get("train.patience")
    correct = result.predictions("validation").correct[:, : result.curve_examples]
    one_example = 1 / correct.shape[1]
    for curve, accuracy in zip(result.curves, correct.mean(axis=1), strict=True):
        losses = curve["validation_loss"]
        points = curve[losses == losses.min()] if has_patience else curve[-1:]
        if np.abs(points["validation_accuracy"] - accuracy).min() > 1.5 * one_example:
            yield f"{CURVES} ends at other accuracies than the predictions give."
            return


def label_faults(result: Result, retrained: Result) -> Iterator[str]:
    for split in SCORED:
        recorded, true = result.predictions(split), retrained.predictions(split)
        if not np.array_equal(recorded.labels, true.labels):
            yield f"The labels in {predictions_file(split)} are not the data's."
        if result.lists_examples and result.sources(split) != retrained.sources(split):
            yield f"The sources in {predictions_file(split)} are not the data's."
    if result.lists_examples and result.files[EXAMPLES] != retrained.files.get(EXAMPLES):
        yield f"{EXAMPLES} does not list the data's examples."


def model_faults(model: Files, result: Result, dataset_folder: Path) -> Iterator[str]:
    startup.load_tensorflow()
    from pipeline.training import export

    for split in SCORED:
        probabilities = export.classify(model, np.load(dataset_folder / f"{split}_images.npy"))
        recorded = result.predictions(split).predicted[0]
        gaps = probabilities.max(axis=1) - probabilities[np.arange(len(recorded)), recorded]
        disagreements = np.count_nonzero(gaps)
        if gaps.max() > NEAR_TIE or disagreements > max(2, MAX_NEAR_TIES * len(gaps)):
            share = disagreements / len(gaps)
            yield f"The model disagrees with {share:.2%} of its recorded {split} predictions."


def lock_faults(snapshot: Snapshot, result: Result, retrained: Snapshot | None) -> Iterator[str]:
    """`retrained` is a project whose outputs/ should have the very same bytes, if there is one."""
    try:
        hashes, settings = _read_lock(snapshot)
    except (Problem, TypeError, LookupError, AttributeError):
        yield "dvc.lock is missing or damaged."
        return

    for key, value in settings.items():
        used = result.provenance.params.get(key)
        if value != used:
            yield f"dvc.lock has {key} {value}, but the result was made with {used}."

    expected = _read_lock(retrained)[0] if retrained else {}
    expected.pop(project.PREPARED_BY, None)  # other readers can give the same data set
    for name, content in result.files.items():
        md5 = hashlib.md5(content, usedforsecurity=False).hexdigest()
        expected[f"{project.RESULTS}/{name}"] = md5
    for path, md5 in expected.items():
        if hashes.get(path) != md5:
            yield f"dvc.lock has the wrong hash for {path}."


def _read_lock(snapshot: Snapshot) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the hash of each output of the training stages, and their parameters."""
    stages = snapshot.read_yaml("dvc.lock")["stages"]
    hashes: dict[str, str] = {}
    settings: dict[str, Any] = {}
    for name in project.TRAINING_STAGES:
        hashes |= {output["path"]: output["md5"] for output in stages[name]["outs"]}
        settings |= params.flatten(stages[name].get("params", {}).get("params.yaml", {}))
    return hashes, settings
