"""digitlab predict: classify pictures and tables with a result's model."""

import logging
from pathlib import Path

import numpy as np

from pipeline import files
from pipeline.commands import references, stored_models
from pipeline.data import pictures, sources
from pipeline.data.dataset import DatasetInfo
from pipeline.errors import Problem
from pipeline.report import predictions
from pipeline.report.predictions import SHOWN_INPUTS, Classified, Input
from pipeline.training import startup

log = logging.getLogger(__name__)


def predict(
    root: Path, paths: list[Path], name: str, handwriting: bool | None, sheet: Path | None
) -> tuple[Classified | None, list[str]]:
    """What could be classified, if anything, and a message for each file that could not."""
    if sheet and (sheet.suffix.lower() != ".png" or sheet.resolve() in map(Path.resolve, paths)):
        raise Problem(f"--show would write a picture over {sheet}. Name a new .png file.")
    reference = references.resolve(root, name)
    model = stored_models.of_result(root, reference) or stored_models.of_equal_run(root, reference)
    if model is None:
        raise Problem(f"The model of {name} is not at hand. Run `dvc pull`, or `dvc repro` there.")
    if reasons := references.stale_reasons(reference):
        log.info(f"This model is from before these changes: {'; '.join(reasons)}.")

    info = reference.result.provenance.data
    if handwriting is not None:
        info = info.model_copy(update={"handwriting": handwriting})
    inputs, faults = _read_inputs(paths, info)
    if not inputs:
        return None, faults

    startup.load_tensorflow(1)
    from pipeline.training import export

    rows = np.stack([item.image.ravel() for item in inputs])
    classified = Classified(inputs, export.classify(model, rows), info.classes)
    if sheet:
        if len(inputs) > SHOWN_INPUTS:
            log.info(f"The picture shows the first {SHOWN_INPUTS} of {len(inputs):,} inputs.")
        files.write(sheet.parent, {sheet.name: predictions.sheet(classified)})
    return classified, faults


def _read_inputs(paths: list[Path], info: DatasetInfo) -> tuple[list[Input], list[str]]:
    def try_read(path: Path) -> list[Input] | str:
        try:
            return _read_file(path, info)
        except (Problem, OSError) as problem:
            return str(problem)

    expanded = []
    for path in paths:
        below = [p for p in files.walk(path) if pictures.is_picture(p) or sources.is_table(p)]
        expanded += below or [path]  # reading the path itself will say what is wrong with it

    inputs, faults = [], []
    for outcome in pictures.map_files(try_read, expanded):
        if isinstance(outcome, str):
            faults.append(outcome)
        else:
            inputs += outcome
    return inputs, faults


def _read_file(path: Path, info: DatasetInfo) -> list[Input]:
    if path.is_dir():
        raise Problem(f"{path} holds no pictures or tables. Name a folder that does.")
    if sources.is_table(path):
        return _read_table(path, info)
    image = pictures.prepare(path, info.shape, info.handwriting)
    if image.min() == image.max():
        raise Problem(f"{path} is blank. Replace or remove it.")
    return [Input(path, None, image)]


def _read_table(path: Path, info: DatasetInfo) -> list[Input]:
    from pipeline.data.formats import tables

    images = tables.read(path).images
    if images[0].size != info.pixels:
        height, width = info.shape
        raise Problem(
            f"{path} has {images[0].size} pixels a row, but the model takes {height}x{width}. "
            "Choose another with --model."
        )
    return [Input(path, row, image) for row, image in enumerate(images.reshape(-1, *info.shape), 1)]
