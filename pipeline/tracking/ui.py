"""Serve MLflow's UI on loopback, with our columns in the runs table and a verdict page."""

import json
import logging
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from pipeline import files, loopback
from pipeline.tracking import commits, local, tables, tags
from pipeline.tracking.store import Store

USUAL_PORT = 5000
RECORDS = f"{local.FOLDER}/ui"  # one file per running UI, so that other commands can link to it
VERDICT_PAGE = "/digitlab/verdict"
REQUESTS_FOR_RUNS = ("/runs/search", "/runs/get", "/graphql")

log = logging.getLogger(__name__)


def serve(
    store: Store, verdict: str | None, port: int | None, on_ready: Callable[[str], None]
) -> None:
    """Serve until Ctrl-C. `verdict` is an HTML page, and `on_ready` gets the server's address."""
    listener = loopback.listen(port, USUAL_PORT)
    log.info("Starting MLflow. Stop it with Ctrl-C.")
    warnings.simplefilter("ignore")  # MLflow's server warns about the libraries that it uses
    app = _make_app(store, verdict)
    record = f"{loopback.address(listener)} {psutil.Process().create_time()} {store.home}"
    files.write(store.home / RECORDS, {str(os.getpid()): record.encode()})
    try:
        loopback.run(app, listener, on_ready)
    finally:
        (store.home / RECORDS / str(os.getpid())).unlink(missing_ok=True)


def running_address(home: Path) -> str | None:
    """Return the running UI's address, or None. Ignore records from a kill or a copied folder."""
    for pid, record in files.read(home / RECORDS).items():
        served_at, started, folder = record.decode().split(" ", 2)
        with suppress(psutil.Error, ValueError):
            if str(psutil.Process(int(pid)).create_time()) == started and folder == str(home):
                return served_at
    return None


def _make_app(store: Store, verdict: str | None) -> Any:
    # `mlflow server` sets these variables for its workers.
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    os.environ["_MLFLOW_SERVER_FILE_STORE"] = store.uri
    os.environ["_MLFLOW_SERVER_ARTIFACT_ROOT"] = str(store.home / local.FOLDER)
    if not local.is_server(store.registry_uri):
        os.environ["_MLFLOW_SERVER_REGISTRY_STORE"] = store.registry_uri
    import flask
    from mlflow.server import app as mlflow_app
    from mlflow.server.fastapi_app import create_fastapi_app

    def front_page() -> str:
        sweep = flask.request.args.get("sweep", "")
        script = _settings_script(store, sweep if tags.is_sweep_name(sweep) else None)
        page = Path(mlflow_app.static_folder, "index.html").read_text("utf-8")
        return page.replace("<script", f"<script>{script}</script><script", 1)

    def link_commits() -> None:
        if flask.request.path.endswith(REQUESTS_FOR_RUNS):
            commits.link_new(store)

    mlflow_app.view_functions["serve"] = front_page
    mlflow_app.before_request(link_commits)
    if verdict:
        mlflow_app.add_url_rule(VERDICT_PAGE, "verdict", lambda: verdict)
    return create_fastapi_app(mlflow_app)


def _settings_script(store: Store, sweep: str | None) -> str:
    from jinja2.utils import htmlsafe_json_dumps

    view = tables.view(store, sweep)
    columns = {key: view[key] for key in ("selectedColumns", "columnOrder", "columnWidths")}
    script = Path(__file__).with_name("settings.js").read_text("utf-8")
    arguments = f"{json.dumps(store.experiment_id)}, {htmlsafe_json_dumps(columns)}"
    return f"{script}\napplySettings({arguments});"
