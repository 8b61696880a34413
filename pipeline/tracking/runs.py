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
from pipeline.report import summary
from pipeline.results.result import Result
from pipeline.tracking import logged_models, lookup, metrics, registry, servers, tags
from pipeline.tracking.metrics import Point
from pipeline.tracking.store import Store


def log(
    store: Store,
    result: Result,
    find_model: Callable[[], Files | None],
    run_tags: dict[str, str],
    seconds: float | None,
) -> str:
    """Return the id of the result's run, after creating it or adding whatever it lacks.

    `find_model` is called only if the run has no model. `seconds` is the training time, if known.
    """
    run_tags = tags.of_result(result) | run_tags
    with store.lock:
        run = _choose(store, lookup.runs_of_result(store, result, deleted_too=True))
        if run is None:
            run = _create(store, result.name, run_tags, seconds)
        else:
            update_tags(store, run, run_tags)
        _complete(store, run, result, find_model)

        run_id = run.info.run_id
        if seconds is not None and not run.info.end_time:
            end_time = run.info.start_time + round(1000 * seconds)
            store.client.set_terminated(run_id, end_time=end_time)
        elif not lookup.is_finished(run):
            store.client.update_run(run_id, "FINISHED")  # with no end time, it shows no duration
        return _delete_duplicates(store, result)


def log_failure(
    store: Store, name: str, params: dict[str, Any], cause: str, run_tags: dict[str, str]
) -> str:
    run_tags = run_tags | {tags.FAILURE: cause, tags.DESCRIPTION: cause}
    run_id: str = _create(store, name, run_tags, seconds=None).info.run_id
    store.client.log_batch(run_id, params=_to_params(params))
    store.client.update_run(run_id, "FAILED")
    return run_id


def update_tags(store: Store, run: Run, run_tags: dict[str, str]) -> None:
    set_tags(store, run.info.run_id, tags.to_update(run.data.tags, run_tags))


def set_tags(store: Store, run_id: str, run_tags: dict[str, str]) -> None:
    if run_tags:
        store.client.log_batch(run_id, tags=[entities.RunTag(*tag) for tag in run_tags.items()])


def _choose(store: Store, runs: list[Run]) -> Run | None:
    """Choose among one result's runs: a registered one, or else the oldest finished one."""
    active = [run for run in runs if not lookup.is_deleted(run)]
    if len(runs) > 1 or len(active) < len(runs):
        for run in runs:
            if registry.version_of(store, run):
                return registry.restored(store, run)
    return next(filter(lookup.is_finished, active), active[0] if active else None)


def _create(store: Store, name: str, run_tags: dict[str, str], seconds: float | None) -> Run:
    start_time = round(1000 * (time.time() - (seconds or 0)))
    run_tags = run_tags | {"mlflow.source.name": "digitlab", "mlflow.source.type": "LOCAL"}
    run: Run = store.client.create_run(store.experiment_id, start_time, run_tags, name)
    return run


def _complete(
    store: Store, run: Run, result: Result, find_model: Callable[[], Files | None]
) -> None:
    """Add whatever the run lacks. Each step can be repeated after a process was killed."""
    client, run_id = store.client, run.info.run_id

    # Different code can give the same result. The run then keeps its files, unless it gains a
    # model, because its result.json must describe that model.
    model = None if logged_models.is_complete(store, run) else find_model()
    if model or not _has_complete_result(run):
        with files.scratch_copy(result.files) as folder, servers.uploading():
            client.log_artifacts(run_id, str(folder))
    model_id = logged_models.upload(store, run, result, model) if model else None

    if model or not lookup.is_finished(run):
        if model_id is None and (entry := logged_models.of_run(store, run)):
            model_id = entry.model_id
        points = _to_metrics(run, metrics.scores(result, store.metric), model_id)
        points += _to_metrics(run, metrics.curves(result), model_id=None)
        client.log_batch(run_id, metrics=points, params=_to_params(result.provenance.params))
    if not lookup.is_finished(run):
        client.log_inputs(run_id, [_to_dataset_input(result)])
    if tags.DESCRIPTION not in run.data.tags:
        client.set_tag(run_id, tags.DESCRIPTION, summary.describe(result, store.metric))


def _to_metrics(run: Run, points: list[Point], model_id: str | None) -> list[entities.Metric]:
    """Give each point the run's start time, so that MLflow drops one that is logged twice."""
    return [
        entities.Metric(name, value, run.info.start_time, step, model_id)
        for name, value, step in points
    ]


def _to_params(params: Mapping[str, Any]) -> list[entities.Param]:
    return [entities.Param(key, str(value)) for key, value in params.items()]


def _to_dataset_input(result: Result) -> entities.DatasetInput:
    data = result.provenance.data
    dataset = entities.Dataset(
        name=data.name,
        digest=data.digest[:32],
        source_type="local",
        source=json.dumps({"uri": result.provenance.params["data.source"]}),
        profile=json.dumps({name: split.count for name, split in data.splits.items()}),
    )
    return entities.DatasetInput(dataset, [entities.InputTag("mlflow.data.context", "training")])


def _has_complete_result(run: Run) -> bool:
    if not lookup.is_finished(run):
        return False
    try:
        lookup.read_result(run)
    except Damaged:
        return False
    return True


def _delete_duplicates(store: Store, result: Result) -> str:
    """Delete all of the result's runs but one, and return its id.

    Duplicates come from other machines, and from runs that were deleted and then restored.
    """
    runs = lookup.runs_of_result(store, result)
    chosen = _choose(store, runs)
    assert chosen
    for run in runs:
        if run is not chosen and not registry.version_of(store, run):
            store.client.delete_run(run.info.run_id)
    return str(chosen.info.run_id)
