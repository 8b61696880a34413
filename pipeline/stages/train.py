"""train: every seed's predictions, and the first seed's model."""

from pathlib import Path

from pipeline import console, params, project


def main() -> None:
    settings = params.load(Path.cwd())  # first, so that a typo waits for no import
    console.skip_imports(*console.UNUSED_BY_KERAS)
    from pipeline import files, provenance
    from pipeline.data.dataset import Dataset
    from pipeline.model.training import Trainer

    dataset = Dataset.load(Path(project.DATASET))
    trained, model = Trainer(dataset, provenance.code("train")).train(settings)
    files.write(Path(project.MODEL), model)
    trained.save(Path(project.SEEDS))
    device, train = trained.record.environment["device"], settings.train
    console.note(
        f"Trained {settings.model.name} on the {device}: {train.seeds} x {train.steps:,} steps"
    )


if __name__ == "__main__":
    console.run(main)
