"""log: make sure that the result is in MLflow, once."""

import os
from pathlib import Path

from pipeline import files, params, project
from pipeline.cli import process, terminal
from pipeline.errors import Problem
from pipeline.refs import references
from pipeline.results.snapshot import Snapshot
from pipeline.stages import guard
from pipeline.tracking import runs, tags

RECEIPT = "mlruns/receipt"


def main() -> None:
    root = Path.cwd()
    workspace = Snapshot(root)
    result = workspace.read_result("the workspace")
    model = workspace.read_model()
    if model is None or not result.owns(model):
        raise Problem(f"{project.MODEL} is not this result's model. Run `dvc repro -f`.")
    run_tags = tags.of_workspace(project.home(root), result, os.environ.get("DVC_EXP_BASELINE_REV"))
    if experiment := os.environ.get("DVC_EXP_NAME"):
        run_tags[tags.EXPERIMENT] = experiment
    seconds = project.training_seconds(root, result.fingerprint)

    with (
        guard.fail_if_inputs_change("log", lambda: {"params.yaml": params.load(root).tracking}),
        references.open_store(root) as store,
    ):
        run_id = runs.log(store, result, lambda: model, run_tags, seconds)
    files.write(root, {RECEIPT: f"{result.fingerprint}\n".encode()})
    terminal.note(f"MLflow run {result.name} ({run_id}). See it with `digitlab ui`.")


if __name__ == "__main__":
    process.run(main)
