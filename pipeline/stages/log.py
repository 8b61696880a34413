"""log: make sure that the result is in MLflow, once."""

import os
from pathlib import Path

from pipeline import console, files, params, project
from pipeline.snapshots import Snapshot


def main() -> None:
    root = Path.cwd()
    settings, result = params.load(root), Snapshot(root).result("the workspace")
    model = files.read(root / project.MODEL)
    if not result.owns(model):
        raise console.Problem(f"{project.MODEL} is not this result's model. Run `dvc repro -f`.")
    console.skip_imports(*console.UNUSED_BY_MLFLOW)
    from pipeline.tracking import lineage, runs, store

    home = project.home(root)
    tags = lineage.of_workspace(home, result, os.environ.get("DVC_EXP_BASELINE_REV"))
    if name := os.environ.get("DVC_EXP_NAME"):
        tags[lineage.EXPERIMENT] = name
    with store.opened(home, settings.tracking) as tracking:
        run_id = runs.log(tracking, result, lambda: model, tags)
    files.write(root, {"mlruns/receipt": f"{result.fingerprint}\n".encode()})
    console.note(f"MLflow run {result.name} ({run_id}). See it with `digitlab ui`.")


if __name__ == "__main__":
    console.run(main)
