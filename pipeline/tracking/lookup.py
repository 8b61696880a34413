"""Find MLflow runs, and read their results back."""

import re

import mlflow.artifacts
from mlflow.entities import Run

from pipeline import files
from pipeline.errors import Damaged, Problem
from pipeline.files import Files
from pipeline.results.result import Result
from pipeline.tracking import servers, tags
from pipeline.tracking.store import Store


def is_finished(run: Run) -> bool:
    return bool(run.info.status == "FINISHED")


def is_deleted(run: Run) -> bool:
    return bool(run.info.lifecycle_stage == "deleted")


def runs_of_result(store: Store, result: Result, deleted_too: bool = False) -> list[Run]:
    condition = f"tags.`{tags.FINGERPRINT}` = '{result.fingerprint}'"
    return list(store.search(condition, deleted_too=deleted_too))


def runs_of_trial(store: Store, trial_key: str) -> list[Run]:
    return list(store.search(f"tags.`{tags.TRIAL}` LIKE '%{trial_key}%'"))


def run_named(store: Store, name: str) -> Run | None:
    experiments = [experiment.experiment_id for experiment in store.client.search_experiments()]
    if re.fullmatch("[0-9a-f]{32}", name):
        runs = list(store.search(f"attributes.run_id = '{name}'", experiments))
    else:
        # MLflow's filters cannot escape a character, so unusual ones become wildcards.
        pattern = re.sub(r"[^A-Za-z0-9.-]", "_", name)
        similar = store.search(f"attributes.run_name LIKE '{pattern}'", experiments)
        runs = [run for run in similar if run.info.run_name == name]

    if any(map(is_finished, runs)):
        runs = [run for run in runs if is_finished(run)]
    if len({run.data.tags.get(tags.FINGERPRINT) for run in runs}) > 1:
        ids = ", ".join(run.info.run_id for run in runs)
        raise Problem(f"Several MLflow runs are named {name}. Give one of their ids: {ids}.")
    return runs[0] if runs else None


def read_result(run: Run) -> Result:
    where = f"MLflow run {run.info.run_name}"
    if not is_finished(run) or tags.FINGERPRINT not in run.data.tags:
        raise Problem(
            f"{where} holds no finished digitlab result. `digitlab runs` lists the finished runs."
        )
    try:
        return Result.open(download(run.info.artifact_uri), where)
    except Damaged as error:
        raise Damaged(
            f"The files of {where} are missing or damaged. "
            "`digitlab log REF`, with a revision that holds its result, restores them."
        ) from error


def download(uri: str) -> Files:
    """Return the files of an artifact folder in the store that is open. It may be missing."""
    folder_uri = f"{uri}/"  # without the slash, MLflow would take a missing folder for a file
    with files.scratch_copy({}) as folder:
        with servers.using_artifacts():
            mlflow.artifacts.download_artifacts(folder_uri, dst_path=str(folder))
        return files.read(folder)
