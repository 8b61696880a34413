"""digitlab data: show how a source is read, before training on it."""

import os
from pathlib import Path

from pipeline import files, params, project
from pipeline.data import copies, sources
from pipeline.errors import Problem
from pipeline.report import data
from pipeline.report.data import Inspection


def inspect(path: Path | None, sheet: Path | None) -> Inspection:
    """Read the data with the project's `data` settings, if any. `path` replaces data.source."""
    root = project.try_find_root() if path else project.find_root()
    settings = params.load(root).data if root else params.Data()
    root = root or Path.cwd()
    if path:
        source = str(path) if root == Path.cwd() else os.path.relpath(path, root)
        settings = settings.model_copy(update={"source": source})
    if sheet:
        _check_sheet(sheet, root / settings.source)

    imported = sources.read(settings, root)
    inspection = Inspection(imported, copies.exact(imported), copies.near(imported.dataset))
    if sheet:
        files.write(sheet.parent, {sheet.name: data.sheet(imported.dataset)})
    return inspection


def _check_sheet(sheet: Path, source: Path) -> None:
    if sheet.suffix.lower() != ".png":
        raise Problem(f"--show would overwrite {sheet} with a picture. Name a .png file.")
    if sheet.resolve().is_relative_to(source.resolve()):
        raise Problem(f"--show would write {sheet} among the data. Name a file outside {source}.")
