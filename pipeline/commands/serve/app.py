"""Serve a model, with POST /predict, a page for trying it, and a health check."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
import jinja2
import numpy as np
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware

from pipeline import loopback, parallel
from pipeline.commands.serve import uploads
from pipeline.data import pictures
from pipeline.data.pictures import TooLarge, Unusable
from pipeline.files import Array
from pipeline.refs import references, stored_models
from pipeline.report.canvas import data_uri, image_tile
from pipeline.report.phrases import describe_preparation
from pipeline.results.inputs import Reader
from pipeline.results.result import Result
from pipeline.training import startup

USUAL_PORT = 8000
MAX_MEGAPIXELS = 50  # counted after decoding, which shrinks a large JPEG

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Served:
    name: str  # the REF
    result: Result
    reader: Reader
    classify: Callable[[Array], Array]  # from rows of pixels to probabilities


def serve(root: Path, name: str, port: int | None, on_ready: Callable[[list[str]], None]) -> None:
    """Load a result's model once, and answer until Ctrl-C."""
    reference = references.resolve(root, name)
    folder = stored_models.to_predict_with(root, reference)
    listener = loopback.listen(port, USUAL_PORT)

    startup.load_tensorflow()
    from pipeline.training import export

    result = reference.result
    classify = export.load_traced(folder, result.provenance.data.row_length)
    app = _create_app(Served(name, result, Reader.for_result(result), classify))
    log.info(f"Serving {result.name}. POST a picture to /predict. Stop with Ctrl-C.")
    loopback.run(app, listener, lambda address: on_ready([address]))


def _create_app(served: Served) -> FastAPI:
    # FastAPI's documentation pages are off, because they load scripts from the internet.
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})
    # Check the Host header, so that another site cannot reach the model by DNS rebinding.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[loopback.HOST, "localhost"])
    page = _render_page(served)
    decoders = anyio.CapacityLimiter(parallel.cores())  # More threads would only use more memory.

    @app.get("/")
    async def front_page() -> HTMLResponse:
        return HTMLResponse(page)

    @app.get("/health")
    async def health() -> PlainTextResponse:
        return PlainTextResponse("OK")

    @app.post("/predict")
    async def predict(request: Request, details: bool = False) -> JSONResponse:
        content = await uploads.read_picture(request)
        answer = await anyio.to_thread.run_sync(_answer, served, content, details, limiter=decoders)
        return JSONResponse({"predictions": answer})

    @app.exception_handler(HTTPException)
    async def explain(_: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    return app


def _answer(served: Served, content: bytes, details: bool) -> list[dict[str, Any]]:
    try:
        pictures.check_size(content, MAX_MEGAPIXELS)
        _, images = served.reader.prepare(content)
    except Unusable as fault:
        status = 413 if isinstance(fault, TooLarge) else 422
        raise HTTPException(status, f"The picture {fault}.") from fault

    classes = served.result.provenance.data.classes
    rows = np.stack([image.ravel() for image in images])
    predictions = []
    for image, probabilities in zip(images, served.classify(rows), strict=True):
        best = probabilities.argmax()
        prediction = {"label": classes[best], "probability": float(probabilities[best])}
        if details:
            prediction["probabilities"] = dict(zip(classes, probabilities.tolist(), strict=True))
            prediction["seen"] = data_uri(image_tile(image))
        predictions.append(prediction)
    return predictions


def _render_page(served: Served) -> str:
    template = Path(__file__).with_name("page.html").read_text("utf-8")
    data = served.result.provenance.data
    return (
        jinja2.Environment(autoescape=True)
        .from_string(template)
        .render(
            name=served.name,
            run=served.result.name,
            accuracy=f"{served.result.metrics['test_accuracy']:.2%}",
            data=data.name,
            preparation=describe_preparation(data.preparation),
            reads_handwriting=data.preparation.method == "handwriting",
        )
    )
