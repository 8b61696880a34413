"""Serve MLflow's UI on loopback, with one worker and no job runners."""

import io
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress

from pipeline.errors import Problem
from pipeline.tracking import links, local
from pipeline.tracking.links import HOST, USUAL_PORT

log = logging.getLogger(__name__)


def serve(uri: str, page: str, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Give the page's address once it answers. A store without a server is served until Ctrl-C."""
    if local.is_server(uri):
        on_ready(links.address(uri, page))
        return

    free_port = _free_port(port)
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # a handful of idle processes
    os.environ.setdefault("PYTHONWARNINGS", "ignore")  # the server's, about its own libraries
    os.environ["MLFLOW_BACKEND_STORE_URI"] = uri  # not an argument, which `ps` would show
    options = [f"--host={HOST}", f"--port={free_port}", "--workers=1"]
    options += ["--uvicorn-opts", "--log-level=warning"]
    if database := local.database(uri):
        options += [f"--default-artifact-root={database.parent / 'mlruns'}", "--no-serve-artifacts"]

    def announce() -> None:
        _wait_for(free_port)
        on_ready(links.address(uri, page, free_port))

    log.info("Starting MLflow. Stop it with Ctrl-C.")
    threading.Thread(target=announce, daemon=True).start()
    from mlflow.cli import server

    with redirect_stdout(io.StringIO()):  # keep stdout for the address
        server.main(options, standalone_mode=False)


def _free_port(wanted: int | None) -> int:
    any_port = 0
    for port in [wanted] if wanted else [USUAL_PORT, any_port]:
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise Problem(f"Port {wanted} is taken. Choose another with --port, or leave it out.")


def _wait_for(port: int) -> None:
    while True:
        with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return
        time.sleep(0.1)
