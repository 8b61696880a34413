"""Read and upload a run's model, which MLflow stores separately from the run."""

import io
from contextlib import redirect_stdout
from typing import Any

import mlflow
from mlflow.entities import LoggedModelOutput, Run

from pipeline import files
from pipeline.files import Files
from pipeline.results.result import Result
from pipeline.tracking import lookup, servers
from pipeline.tracking.store import Store
from pipeline.training.model_folder import KERAS_FILE, SAVED_MODEL


def of_run(store: Store, run: Run) -> Any:
    for output in run.outputs.model_outputs if run.outputs else []:
        model = store.get_or_none(store.client.get_logged_model, output.model_id)
        if model:
            return model
    return None


def read(store: Store, run: Run) -> Files | None:
    model = of_run(store, run)
    if model is None:
        return None
    return lookup.download(model.artifact_location) or None


def try_out(content: Files) -> None:
    """Load a model's folder, and predict its input example."""
    with files.scratch_copy(content) as folder, redirect_stdout(io.StringIO()):  # Keras prints
        model = mlflow.pyfunc.load_model(str(folder))
        model.predict(model.input_example)


def is_complete(store: Store, run: Run) -> bool:
    model = of_run(store, run)
    if model is None:
        return False

    def has(path: str) -> bool:
        folder = path.rpartition("/")[0] or None
        with servers.using_artifacts():
            listing = store.client.list_logged_model_artifacts(model.model_id, folder)
        return path in [file.path for file in listing]

    has_network = has(KERAS_FILE) or has(f"{SAVED_MODEL}/saved_model.pb")
    return has_network and has("MLmodel") and has("requirements.txt")


def upload(store: Store, run: Run, result: Result, content: Files) -> str:
    client, run_id = store.client, run.info.run_id
    model = of_run(store, run)
    is_new = model is None
    if is_new:
        params = {key: str(value) for key, value in result.provenance.params.items()}
        model = client.create_logged_model(run.info.experiment_id, "model", run_id, params=params)
    with files.scratch_copy(content) as folder, servers.uploading():
        client.log_model_artifacts(model.model_id, str(folder))
    if is_new:
        client.finalize_logged_model(model.model_id, "READY")
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
    return str(model.model_id)
