"""One finished MLflow run for each result: write it, find it, and read it back."""

import json
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.tracking.store import Store  # isort: skip  # it imports MLflow the quick way

from mlflow import entities
from mlflow.entities import Run

from pipeline import files, project, results
from pipeline.console import Problem
from pipeline.files import Files
from pipeline.results import Result
from pipeline.tracking import lineage

FINGERPRINT, TRIAL, FAILURE = "digitlab.fingerprint", "digitlab.trial", "digitlab.failure"


def log(
    store: Store, result: Result, model: Callable[[], Files | None], tags: dict[str, str]
) -> str:
    """Return the id of the result's run, after creating it or adding whatever it lacks.

    `model` is called only if the run has none.
    """
    with store.lock:
        run = next(filter(is_finished, tagged(store, FINGERPRINT, result.fingerprint)), None)
        if run:
            add_tags(store, run, tags)
        else:
            run = _start(store, result, tags)
        run_id: str = run.info.run_id
        present = {file.path: file.file_size for file in store.client.list_artifacts(run_id)}
        if lost := {n: c for n, c in result.files.items() if present.get(n) != len(c)}:
            with _folder_of(lost) as folder:
                store.client.log_artifacts(run_id, folder)
        _complete_model(store, run, model)
        if not is_finished(run):
            store.client.set_terminated(run_id)
        return _keep_one(store, result.fingerprint)


def log_failure(
    store: Store, name: str, params: dict[str, Any], cause: str, tags: dict[str, str]
) -> str:
    run_id: str = _create(store, name, params, [], tags | {FAILURE: cause}).info.run_id
    store.client.set_terminated(run_id, "FAILED")
    return run_id


def is_finished(run: Run) -> bool:
    return bool(run.info.status == "FINISHED")


def tagged(store: Store, tag: str, digest: str) -> list[Run]:
    return list(store.search(f"tags.`{tag}` = '{digest}'"))


def add_tags(store: Store, run: Run, tags: dict[str, str]) -> None:
    if news := lineage.news(run.data.tags, tags):
        store.client.log_batch(
            run.info.run_id, tags=[entities.RunTag(*tag) for tag in news.items()]
        )


def find(store: Store, name: str) -> Run | None:
    """The run with this id or name, in any experiment."""
    experiments = [found.experiment_id for found in store.client.search_experiments()]
    if re.fullmatch("[0-9a-f]{32}", name):
        found = list(store.search(f"attributes.run_id = '{name}'", experiments))
    else:  # Filters have no escapes, so anything unusual becomes a wildcard.
        pattern = re.sub(r"[^A-Za-z0-9.-]", "_", name)
        candidates = store.search(f"attributes.run_name LIKE '{pattern}'", experiments)
        found = [run for run in candidates if run.info.run_name == name]
    found = list(filter(is_finished, found)) or found
    if len({run.data.tags.get(FINGERPRINT) for run in found}) > 1:
        ids = ", ".join(run.info.run_id for run in found)
        raise Problem(f"Several MLflow runs are named {name}. Give one of their ids: {ids}.")
    return found[0] if found else None


def read_result(store: Store, run: Run) -> Result:
    where = f"MLflow run {run.info.run_name}"
    if not is_finished(run) or FINGERPRINT not in run.data.tags:
        raise Problem(f"{where} holds no finished digitlab result. `digitlab runs` lists those.")
    try:
        return Result.open(_download(run.info.artifact_uri), where)
    except results.Damaged as error:
        raise results.Damaged(
            f"The files of {where} are missing or damaged. "
            "`digitlab log REF`, with a revision that holds its result, puts them back."
        ) from error


def read_model(store: Store, run: Run) -> Files | None:
    model = logged_model(store, run)
    return _download(model.artifact_location) or None if model else None


def logged_model(store: Store, run: Run) -> Any:
    outputs = run.outputs.model_outputs if run.outputs else []
    found = (store.optional(store.client.get_logged_model, output.model_id) for output in outputs)
    return next(filter(None, found), None)


def _start(store: Store, result: Result, tags: dict[str, str]) -> Run:
    record, data = result.record, result.record.data
    points = [(name, value, 0) for name, value in result.metrics.items()]
    for step, *values in result.curves.mean(axis=0).tolist():
        names = (f"curve_{column}" for column in results.CURVE_COLUMNS[2:])
        points += [(name, value, int(step)) for name, value in zip(names, values, strict=True)]
    for split in record.losses:
        accuracies = zip(result.answers(split).correct.mean(axis=1), record.weights, strict=True)
        points += [(f"seed_{split}_accuracy", float(value), seed) for value, seed in accuracies]
    facts = {k if k == "device" else f"env.{k}": v for k, v in record.environment.items()}
    facts |= {"data.name": data.name, "data.digest": data.digest}
    facts |= {FINGERPRINT: result.fingerprint, TRIAL: result.trial}
    run = _create(store, result.name, record.params, points, facts | tags)
    source = json.dumps({"uri": record.params["data.source"]})
    profile = json.dumps({name: split.count for name, split in data.splits.items()})
    dataset = entities.Dataset(data.name, data.digest[:32], "local", source, profile=profile)
    context = entities.InputTag("mlflow.data.context", "training")
    store.client.log_inputs(run.info.run_id, [entities.DatasetInput(dataset, [context])])
    return run


def _create(
    store: Store,
    name: str,
    params: Mapping[str, Any],
    points: list[tuple[str, float, int]],
    tags: dict[str, str],
) -> Run:
    tags = tags | {"mlflow.source.name": "digitlab", "mlflow.source.type": "LOCAL"}
    run: Run = store.client.create_run(store.experiment_id, tags=tags, run_name=name)
    now = int(time.time() * 1000)
    metrics = [entities.Metric(key, value, now, step) for key, value, step in points]
    settings = [entities.Param(key, str(value)) for key, value in params.items()]
    store.client.log_batch(run.info.run_id, metrics, settings)
    return run


def _complete_model(store: Store, run: Run, source: Callable[[], Files | None]) -> None:
    client, run_id = store.client, run.info.run_id
    model = logged_model(store, run)
    if model:
        places = (None, "data")
        listed = {
            f.path for p in places for f in client.list_logged_model_artifacts(model.model_id, p)
        }
        if {"MLmodel", "requirements.txt", project.KERAS_FILE} <= listed:
            return
    if (content := source()) is None:
        return
    target = model or client.create_logged_model(run.info.experiment_id, "model", run_id)
    with _folder_of(content) as folder:
        client.log_model_artifacts(target.model_id, folder)
    if not model:
        client.finalize_logged_model(target.model_id, "READY")
        client.log_outputs(run_id, [entities.LoggedModelOutput(target.model_id, 0)])


def _keep_one(store: Store, fingerprint: str) -> str:
    """Delete what killed attempts left, and twins from other machines or restored experiments."""
    twins = tagged(store, FINGERPRINT, fingerprint)
    kept = next(filter(is_finished, twins))
    for twin in twins:
        if twin is not kept:
            store.client.delete_run(twin.info.run_id)
    return str(kept.info.run_id)


@contextmanager
def _folder_of(content: Files) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        files.write(Path(folder), content)
        yield folder


def _download(uri: str) -> Files:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    repository = get_artifact_repository(uri)
    with tempfile.TemporaryDirectory() as folder:
        if repository.list_artifacts():
            repository.download_artifacts("", folder)
        return files.read(Path(folder))
