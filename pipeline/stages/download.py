"""download: from `data.source` to one uint8 data set."""

from pathlib import Path
from typing import Any

from pipeline import params, project
from pipeline.cli import process, terminal
from pipeline.stages import guard


def main() -> None:
    root = Path.cwd()
    with guard.steady("download", lambda: _inputs(root)):
        from pipeline.data import sources

        dataset = sources.prepare(params.load(root).data, root)
        dataset.save(root / project.DATASET)

    info = dataset.info
    counts = ", ".join(f"{split.count:,} {name}" for name, split in info.splits.items())
    height, width = info.shape
    terminal.note(f"{info.name}: {counts}; {height}x{width} pixels, {len(info.classes)} classes")


def _inputs(root: Path) -> dict[str, Any]:
    settings = params.load(root).data
    return {
        "params.yaml": settings,
        settings.source: guard.sizes_and_times(root / settings.source),
        **project.code_digests("download"),
    }


if __name__ == "__main__":
    process.run(main)
