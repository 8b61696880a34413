"""download: turn `data.source` into one uint8 data set."""

from pathlib import Path
from typing import Any

from pipeline import files, params, project
from pipeline.cli import process, terminal
from pipeline.stages import guard


def main() -> None:
    root = Path.cwd()
    with guard.fail_if_inputs_change("download", lambda: _inputs(root)):
        from pipeline.data import copies, sources
        from pipeline.report import data

        imported = sources.read(params.load(root).data, root)
        imported.dataset.save(root / project.DATASET)
        files.write(root, {project.PREPARED_BY: project.readers_digest().encode()})

    # Near copies are common only among picture files. `digitlab data` also searches arrays.
    near = copies.near(imported.dataset) if imported.is_pictures else []
    for line in data.in_short(data.Inspection(imported, copies.exact(imported), near)):
        terminal.note(line)
    if imported.dataset.origin.settings.source.startswith(".."):
        terminal.note(
            "For `dvc exp run --temp` or `--queue`, give data.source as an absolute path."
        )


def _inputs(root: Path) -> dict[str, Any]:
    settings = params.load(root).data
    return {
        "params.yaml": settings,
        settings.source: files.sizes_and_times(root / settings.source),
        **project.code_digests("download"),
    }


if __name__ == "__main__":
    process.run(main)
