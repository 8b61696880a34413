"""train: every seed's predictions, and the first seed's model."""

from contextlib import closing
from pathlib import Path
from typing import Any

from pipeline import files, params, project
from pipeline.cli import process, terminal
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

        startup.load_tensorflow(1)
        from pipeline.training.trainer import Trainer

        with closing(Trainer(dataset, models)) as trainer:
            outputs = trainer.train(recipe)
        output.save(root, provenance, outputs)

    device = outputs[0].environment["device"]
    terminal.note(f"Trained {recipe.model.name} on the {device}: {output.describe_work(outputs)}")


def _inputs(root: Path) -> dict[str, Any]:
    recipe = params.load(root)
    return {
        "params.yaml": (recipe.model, recipe.train),
        **files.digests(files.read(root, project.MODELS, project.PINS)),
        **project.code_digests("train"),
    }


if __name__ == "__main__":
    process.run(main)
