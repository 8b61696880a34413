"""download: from `data.source` to one uint8 data set."""

from pathlib import Path

from pipeline import console, params, project


def main() -> None:
    settings = params.load(Path.cwd())
    from pipeline.data import sources

    dataset = sources.prepare(settings.data, Path.cwd())
    dataset.save(Path(project.DATASET))
    about = dataset.about
    counts = ", ".join(f"{split.count:,} {name}" for name, split in about.splits.items())
    size = "x".join(map(str, about.shape))
    console.note(f"{about.name}: {counts}; {size} pixels, {len(about.classes)} classes")


if __name__ == "__main__":
    console.run(main)
