"""digitlab predict: classify pictures and tables with a result's model."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline import files
from pipeline.errors import Problem
from pipeline.refs import references, stored_models
from pipeline.report import predictions
from pipeline.report.predictions import SHOWN_INPUTS
from pipeline.results.inputs import Classified, Reader
from pipeline.training import startup

log = logging.getLogger(__name__)


def predict(
    root: Path, paths: list[Path], name: str, handwriting: bool | None, sheet: Path | None
) -> tuple[Classified | None, list[str]]:
    """Return what could be classified, if anything, and a message for each file that could not."""
    if sheet and (sheet.suffix.lower() != ".png" or sheet.resolve() in map(Path.resolve, paths)):
        raise Problem(f"--show would write a picture over {sheet}. Name a new .png file.")
    reference = references.resolve(root, name)
    model = stored_models.to_predict_with(root, reference)
    reader = Reader.for_result(reference.result, handwriting)
    if sheet:
        reader = replace(reader, thumbnails=SHOWN_INPUTS)
    inputs, faults = reader.read(paths)
    if not inputs:
        return None, faults

    startup.load_tensorflow()
    from pipeline.training import export

    rows = np.stack([item.image.ravel() for item in inputs])
    classes = reference.result.provenance.data.classes
    classified = Classified(inputs, export.classify(model, rows), classes)
    if sheet:
        if len(inputs) > SHOWN_INPUTS:
            log.info(f"The picture shows the first {SHOWN_INPUTS} of {len(inputs):,} inputs.")
        files.write(sheet.parent, {sheet.name: predictions.sheet(classified)})
    return classified, faults
