"""train: every seed's predictions, and the first seed's model."""

import os
from contextlib import closing
from pathlib import Path
from typing import Any

from pipeline import files, parallel, params, project
from pipeline.cli import process, standby, terminal
from pipeline.data.dataset import Dataset
from pipeline.stages import guard
from pipeline.training import model_code, output, resources, startup
from pipeline.training.provenance import Provenance


def main() -> None:
    root = Path.cwd()
    with guard.steady("train", lambda: _inputs(root)):
        # Whatever can be refused without TensorFlow is refused before it loads.
        recipe = params.load(root)
        models = model_code.read(root)
        model_code.check_name(recipe.model, models)
        dataset = Dataset.load(root / project.DATASET)
        resources.check_batch_size(recipe.train.batch_size, len(dataset.labels["train"]))
        provenance = Provenance.of(root, recipe, dataset, models)
        for library, pin in provenance.pins.items():
            if (installed := provenance.environment[library]) not in pin.split():
                terminal.note(f"{project.PINS} pins {library} {pin}, but {installed} is installed.")

        if _is_followed_by_log(root) and parallel.cores() > 1:
            standby.start("pipeline.stages.ahead")
        startup.load_tensorflow(1)
        from pipeline.training.trainer import Trainer

        with closing(Trainer(dataset, models)) as trainer:
            outputs = trainer.train(recipe)
        output.save(root, provenance, outputs)

    device = outputs[0].environment["device"]
    terminal.note(f"Trained {recipe.model.name} on the {device}: {output.describe_work(outputs)}")


def _is_followed_by_log(root: Path) -> bool:
    """`verify` runs a dvc.yaml that has no such stage."""
    return "DVC_STAGE" in os.environ and b"stages.log" in (root / "dvc.yaml").read_bytes()


def _inputs(root: Path) -> dict[str, Any]:
    recipe = params.load(root)
    return {
        "params.yaml": (recipe.model, recipe.train),
        **files.digests(files.read(root, project.MODELS, project.PINS)),
        **project.code_digests("train"),
    }


if __name__ == "__main__":
    process.run(main)
