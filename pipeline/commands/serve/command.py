"""Load a result's model once, and answer until Ctrl-C."""

import logging
from collections.abc import Callable
from pathlib import Path

from pipeline import loopback
from pipeline.commands.serve import app
from pipeline.refs import references, stored_models
from pipeline.results.inputs import Reader
from pipeline.training import startup

USUAL_PORT = 8000

log = logging.getLogger(__name__)


def serve(root: Path, name: str, port: int | None, on_ready: Callable[[list[str]], None]) -> None:
    reference = references.resolve(root, name)
    folder = stored_models.to_predict_with(root, reference)
    listener = loopback.listen(port, USUAL_PORT)

    startup.load_tensorflow()
    from pipeline.training import export

    result = reference.result
    classify = export.load_traced(folder, result.provenance.data.row_length)
    served = app.Served(name, result, Reader.for_result(result), classify)
    log.info(f"Serving {result.name}. POST a picture to /predict. Stop with Ctrl-C.")
    loopback.run(app.create(served), listener, lambda address: on_ready([address]))
