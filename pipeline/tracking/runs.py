"""Keep one finished MLflow run for each result."""

import json
import time
from collections.abc import Callable, Mapping
from typing import Any

from mlflow import entities
from mlflow.entities import Run

from pipeline import files
from pipeline.errors import Damaged
from pipeline.files import Files
from pipeline.results.result import Result, trial_key
from pipeline.tracking import lookup, tags
from pipeline.tracking.store import Store
from pipeline.training.model_folder import KERAS_FILE, SAVED_MODEL
from pipeline.training.output import CURVE_SCORES, mean_curve

Point = tuple[str, float, int]  # a metric's name, value and step


def log(
    store: Store, result: Result, find_model: Callable[[], Files | None], run_tags: dict[str, str]
) -> str:
    """Return the id of the result's run, after creating it or adding whatever it lacks.

    `find_model` is called only if the run has no model.
    """
    run_tags = {tags.TRIAL: trial_key(result.provenance)} | run_tags
    with store.lock:
        run = next(filter(lookup.is_finished, lookup.runs_of_result(store, result)), None)
        if run:
            update_tags(store, run, run_tags)
        else:
            run = _start(store, result, run_tags)

        # A retraining can be the same result from other code. The run then keeps the files that
        # it has, unless it gains a model: the record must be that model's.
        model = None if _has_whole_model(store, run) else find_model()
        if model or not _has_whole_result(run):
            with files.scratch_copy(result.files) as folder:
                store.client.log_artifacts(run.info.run_id, str(folder))
        if model:
            _upload_model(store, run, model)
        if not lookup.is_finished(run):
            store.client.set_terminated(run.info.run_id)
        return _delete_twins(store, result)


def log_failure(
    store: Store, name: str, params: dict[str, Any], cause: str, run_tags: dict[str, str]
) -> str:
    run_id: str = _create(store, name, params, [], run_tags | {tags.FAILURE: cause}).info.run_id
    store.client.set_terminated(run_id, "FAILED")
    return run_id


def update_tags(store: Store, run: Run, run_tags: dict[str, str]) -> None:
    updates = tags.to_update(run.data.tags, run_tags)
    if updates:
        batch = [entities.RunTag(key, value) for key, value in updates.items()]
        store.client.log_batch(run.info.run_id, tags=batch)


def _start(store: Store, result: Result, run_tags: dict[str, str]) -> Run:
    provenance, data = result.provenance, result.provenance.data
    facts = {"data.name": data.name, "data.digest": data.digest}
    for key, value in provenance.environment.items():
        facts[key if key == "device" else f"env.{key}"] = value
    facts[tags.FINGERPRINT] = result.fingerprint
    run = _create(store, result.name, provenance.params, _points(result), facts | run_tags)

    dataset = entities.Dataset(
        name=data.name,
        digest=data.digest[:32],
        source_type="local",
        source=json.dumps({"uri": provenance.params["data.source"]}),
        profile=json.dumps({name: split.count for name, split in data.splits.items()}),
    )
    context = entities.InputTag("mlflow.data.context", "training")
    store.client.log_inputs(run.info.run_id, [entities.DatasetInput(dataset, [context])])
    return run


def _points(result: Result) -> list[Point]:
    """The metrics, the mean curves, and each seed's accuracy with the seed as its step."""
    points = [(name, value, 0) for name, value in result.metrics.items()]
    for point in mean_curve(result.curves):
        points += [
            (f"curve_{name}", float(point[name]), int(point["step"])) for name in CURVE_SCORES
        ]
    for split in result.losses:
        accuracies = result.predictions(split).scores().tolist()
        for seed, accuracy in zip(result.seeds, accuracies, strict=True):
            points.append((f"seed_{split}_accuracy", accuracy, seed))
    return points


def _create(
    store: Store,
    name: str,
    params: Mapping[str, Any],
    points: list[Point],
    run_tags: dict[str, str],
) -> Run:
    run_tags = run_tags | {"mlflow.source.name": "digitlab", "mlflow.source.type": "LOCAL"}
    run: Run = store.client.create_run(store.experiment_id, tags=run_tags, run_name=name)
    now = int(time.time() * 1000)
    store.client.log_batch(
        run.info.run_id,
        metrics=[entities.Metric(key, value, now, step) for key, value, step in points],
        params=[entities.Param(key, str(value)) for key, value in params.items()],
    )
    return run


def _has_whole_result(run: Run) -> bool:
    if not lookup.is_finished(run):
        return False
    try:
        lookup.read_result(run)
    except Damaged:
        return False
    return True


def _has_whole_model(store: Store, run: Run) -> bool:
    model = lookup.logged_model(store, run)
    if model is None:
        return False

    def has(path: str) -> bool:
        folder = path.rpartition("/")[0] or None
        listing = store.client.list_logged_model_artifacts(model.model_id, folder)
        return path in [file.path for file in listing]

    has_network = has(KERAS_FILE) or has(f"{SAVED_MODEL}/saved_model.pb")
    return has_network and has("MLmodel") and has("requirements.txt")


def _upload_model(store: Store, run: Run, content: Files) -> None:
    client, run_id = store.client, run.info.run_id
    model = lookup.logged_model(store, run)
    is_new = model is None
    if is_new:
        model = client.create_logged_model(run.info.experiment_id, "model", run_id)
    with files.scratch_copy(content) as folder:
        client.log_model_artifacts(model.model_id, str(folder))
    if is_new:
        client.finalize_logged_model(model.model_id, "READY")
        client.log_outputs(run_id, [entities.LoggedModelOutput(model.model_id, 0)])


def _delete_twins(store: Store, result: Result) -> str:
    """Keep the oldest finished run. Twins come from killed attempts and from other machines."""
    twins = lookup.runs_of_result(store, result)
    kept = next(filter(lookup.is_finished, twins))
    for twin in twins:
        if twin is not kept:
            store.client.delete_run(twin.info.run_id)
    return str(kept.info.run_id)
