"""log: make sure that the result is in MLflow, once."""

import gc
from pathlib import Path

from pipeline import files, params, project
from pipeline.cli import process, terminal
from pipeline.errors import Problem
from pipeline.refs import references, stored_models
from pipeline.stages import guard

RECEIPT = "mlruns/receipt"


def main() -> None:
    gc.disable()  # this process is short, and MLflow's import makes no garbage
    # MLflow reads its settings as it loads, so it must load after `process.run` has set them.
    from pipeline.commands.log import log_reference

    root = Path.cwd()
    workspace = references.resolve(root, references.WORKSPACE)
    result = workspace.result
    if not stored_models.of_result(root, workspace):
        raise Problem(f"{project.MODEL} is not this result's model. Run `dvc repro -f`.")
    with (
        guard.fail_if_inputs_change("log", lambda: {"params.yaml": params.load(root).tracking}),
        references.open_store(root) as store,
    ):
        run_id = log_reference(root, store, workspace)
    files.write(root, {RECEIPT: f"{result.fingerprint}\n".encode()})
    score = f"{result.metrics['test_accuracy_mean']:.2%} on test"
    terminal.note(f"MLflow run {result.name} ({run_id}) gets {score}. See it with `digitlab ui`.")


if __name__ == "__main__":
    process.run(main)
