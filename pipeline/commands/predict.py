"""digitlab predict: classify pictures and tables with a result's model."""

import logging
from pathlib import Path

import numpy as np

from pipeline import files
from pipeline.commands import references, stored_models
from pipeline.commands.inputs import Reader
from pipeline.data.dataset import SPLITS
from pipeline.errors import Problem
from pipeline.report import predictions
from pipeline.report.predictions import SHOWN_INPUTS, Classified
from pipeline.results.result import EXAMPLE, Result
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

    reader = _reader(reference.result, handwriting, SHOWN_INPUTS if sheet else 0)
    inputs, faults = reader.read(paths)
    if not inputs:
        return None, faults

    startup.load_tensorflow(1)
    from pipeline.training import export

    rows = np.stack([item.image.ravel() for item in inputs])
    classes = reference.result.provenance.data.classes
    classified = Classified(inputs, export.classify(model, rows), classes)
    if sheet:
        if len(inputs) > SHOWN_INPUTS:
            log.info(f"The picture shows the first {SHOWN_INPUTS} of {len(inputs):,} inputs.")
        files.write(sheet.parent, {sheet.name: predictions.sheet(classified)})
    return classified, faults


def _reader(result: Result, handwriting: bool | None, thumbnails: int) -> Reader:
    preparation = result.provenance.data.preparation
    if handwriting is not None:
        method = "handwriting" if handwriting else "resize"
        preparation = preparation.model_copy(update={"method": method})
    examples = result.examples(*SPLITS) if result.lists_examples else np.empty(0, EXAMPLE)
    label_column = result.provenance.params.get("data.label")
    return Reader(preparation, label_column, np.sort(examples["id"]), thumbnails)
