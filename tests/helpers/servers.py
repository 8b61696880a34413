"""Start servers on loopback, and wait for things to happen."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import requests

from tests.helpers.sandbox import Project


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


@contextmanager
def serving(project, port, *command, **options):
    """A server on loopback, from its first healthy answer until the block ends."""
    url = f"http://127.0.0.1:{port}"

    def is_up():
        assert process.poll() is None, "the server ended"
        with suppress(requests.RequestException):
            return requests.get(f"{url}/health", timeout=5).ok

    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with project.start(*command, **options) as process:
        try:
            wait_until(is_up)
            process.url = url
            yield process
        finally:
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()


def tracking_server(folder, port):
    folder.mkdir(exist_ok=True)
    host = Project(folder, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
    options = ["--backend-store-uri", "sqlite:///mlflow.db", "--workers", 1, "--port", port]
    return serving(host, port, "mlflow", "server", "--host", "127.0.0.1", *options)
