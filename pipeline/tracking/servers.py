"""What a tracking server needs that a database does not: credentials, a version and patience."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from pipeline.errors import Problem
from pipeline.tracking import local, secrets

OLDEST_MAJOR_VERSION = 3  # earlier ones have no logged models
UPLOAD_SECONDS = 300


def without_password(uri: str) -> str:
    """Hand a server's credentials to MLflow apart, since it repeats the URI in its messages."""
    scheme, _, rest = uri.partition("://")
    if not local.is_server(uri) or "@" not in rest:
        return uri
    credentials, _, address = rest.rpartition("@")
    user, _, password = credentials.partition(":")
    os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(user)
    os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(password)
    return f"{scheme}://{address}"


def require_version(uri: str) -> None:
    """Refuse before anything is written. A hosted server may not tell its version."""
    answer = http_request(get_default_host_creds(uri), "/version", "GET")
    version = re.fullmatch(r"(\d+)\.\d[\w.]*", answer.text.strip())
    if version and int(version[1]) < OLDEST_MAJOR_VERSION:
        raise Problem(
            f"The server at {secrets.hidden(uri, uri)} runs MLflow {version[0]}, and digitlab "
            f"needs MLflow {OLDEST_MAJOR_VERSION} or later. Upgrade the server, or name another."
        )


@contextmanager
def uploading() -> Iterator[None]:
    """A server answers an upload only once it has passed the file on to its own storage."""
    usual = MLFLOW_HTTP_REQUEST_TIMEOUT.get()
    MLFLOW_HTTP_REQUEST_TIMEOUT.set(max(usual, UPLOAD_SECONDS))
    try:
        yield
    finally:
        MLFLOW_HTTP_REQUEST_TIMEOUT.set(usual)
