"""Check a tracking server's version, and guard transfers to and from its artifact store."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.exceptions import MlflowException
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from pipeline.errors import Problem
from pipeline.tracking import secrets

OLDEST_MAJOR_VERSION = 3  # earlier ones have no logged models
UPLOAD_SECONDS = 300


def require_version(uri: str) -> None:
    """Refuse a server that is too old. Accept one that does not report its version."""
    answer = http_request(get_default_host_creds(uri), "/version", "GET")
    version = re.fullmatch(r"(\d+)\.\d[\w.]*", answer.text.strip())
    if version and int(version[1]) < OLDEST_MAJOR_VERSION:
        raise Problem(
            f"The server at {secrets.hidden(uri, uri)} runs MLflow {version[0]}, and digitlab "
            f"needs MLflow {OLDEST_MAJOR_VERSION} or later. Upgrade the server, or name another."
        )


@contextmanager
def using_artifacts() -> Iterator[None]:
    """Report an artifact store's own exceptions as MLflow's, which `store.opened` explains."""
    try:
        yield
    except (MlflowException, ModuleNotFoundError, OSError):  # these have their own messages
        raise
    except Exception as error:
        raise MlflowException(f"its artifact store says: {error}") from error


@contextmanager
def uploading() -> Iterator[None]:
    """Allow a longer timeout, because a server answers only after it has stored the file."""
    usual = MLFLOW_HTTP_REQUEST_TIMEOUT.get()
    MLFLOW_HTTP_REQUEST_TIMEOUT.set(max(usual, UPLOAD_SECONDS))
    try:
        with using_artifacts():
            yield
    finally:
        MLFLOW_HTTP_REQUEST_TIMEOUT.set(usual)
