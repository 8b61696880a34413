"""Serve MLflow's UI on loopback, with our columns in the runs table and a verdict page."""

import json
import logging
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pipeline import loopback
from pipeline.tracking import commits, local, running_ui, tables, tags
from pipeline.tracking.store import Store

USUAL_PORT = 5000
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
    with running_ui.announced(store.home, loopback.address(listener)):
        loopback.run(app, listener, on_ready)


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
