"""Serve MLflow's UI on loopback, with one worker and no job runners."""

import io
import os
import socket
import sys
import threading
import time
import webbrowser
from contextlib import redirect_stdout, suppress

from pipeline.console import Problem, note
from pipeline.tracking import local

HOST, USUAL_PORT = "127.0.0.1", 5000


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def link(uri: str, page: str) -> str:
    if is_server(uri):
        return f"Parallel coordinates: {uri.rstrip('/')}{page}"
    return f"Parallel coordinates, while `digitlab ui` runs: http://{HOST}:{USUAL_PORT}{page}"


def show(uri: str, page: str, port: int | None, browser: bool) -> None:
    """Print the page's address once it answers. A store without a server is served until Ctrl-C."""
    if is_server(uri):
        _announce(uri.rstrip("/") + page, browser)
        return
    port = _free_port(port)
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # a handful of idle processes
    os.environ.setdefault("PYTHONWARNINGS", "ignore")  # the server's, about its own libraries
    os.environ["MLFLOW_BACKEND_STORE_URI"] = uri  # not an argument, which `ps` would show
    options = [
        "--host",
        HOST,
        "--port",
        str(port),
        "--uvicorn-opts",
        "--log-level=warning",
        "--workers",
        "1",
    ]
    if database := local.database(uri):
        options += [
            "--default-artifact-root",
            str(database.parent / "mlruns"),
            "--no-serve-artifacts",
        ]
    note("Starting MLflow. Stop it with Ctrl-C.")
    threading.Thread(target=_announce_when_up, args=(port, page, browser), daemon=True).start()
    from mlflow.cli import server

    with redirect_stdout(io.StringIO()):  # keep stdout for the address
        server.main(options, standalone_mode=False)


def _free_port(wanted: int | None) -> int:
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise Problem(f"Port {wanted} is taken. Choose another with --port, or leave it out.")


def _announce_when_up(port: int, page: str, browser: bool) -> None:
    while True:
        with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            break
        time.sleep(0.1)
    _announce(f"http://{HOST}:{port}{page}", browser)


def _announce(address: str, browser: bool) -> None:
    print(address, file=sys.__stdout__, flush=True)
    if browser:
        webbrowser.open(address)
