"""Open the MLflow store that a project logs to, and turn its failures into one message."""

import logging
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import mlflow
import requests
from filelock import FileLock
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from sqlalchemy.exc import SQLAlchemyError

from pipeline.errors import Problem
from pipeline.params import Tracking
from pipeline.tracking import links, local, secrets

RUNS_A_PAGE = 1000

log = logging.getLogger(__name__)


@dataclass
class Store:
    uri: str
    name: str  # of the experiment
    client: mlflow.MlflowClient
    lock: FileLock  # held around each "look, then create"

    @cached_property
    def experiment_id(self) -> str:
        """Creates the experiment, or brings it back: a deleted one keeps its name reserved."""
        with self.lock:
            experiment = self.client.get_experiment_by_name(self.name)
            if experiment is None:
                database = local.database(self.uri)
                folder, tags = local.new_experiment(database) if database else (None, {})
                experiment_id: str = self.client.create_experiment(self.name, folder, tags)
            else:
                experiment_id = experiment.experiment_id
                if experiment.lifecycle_stage == "deleted":
                    self.client.restore_experiment(experiment_id)
                    log.info(f"Restored the deleted MLflow experiment {self.name}.")
            for key, value in links.experiment_tags(experiment_id).items():
                if experiment is None or key not in experiment.tags:
                    self.client.set_experiment_tag(experiment_id, key, value)
            return experiment_id

    @staticmethod
    def get_or_none(getter: Callable[[str], Any], key: str) -> Any:
        """None if there is no such thing. Other failures still raise."""
        try:
            return getter(key)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def search(self, condition: str = "", experiments: list[str] | None = None) -> Iterator[Run]:
        """Every matching run, oldest first, however many pages they fill."""
        token = None
        while True:
            page = self.client.search_runs(
                experiments or [self.experiment_id],
                condition,
                max_results=RUNS_A_PAGE,
                order_by=["attributes.start_time ASC"],
                page_token=token,
            )
            yield from page
            token = page.token
            if not token:
                return


@contextmanager
def opened(home: Path, settings: Tracking) -> Iterator[Store]:
    for library in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL)  # failures reach us as exceptions
    given_uri = local.locate(home, settings)
    uri = _without_password(given_uri)
    database = local.database(uri)
    lock_path = f"{database}.lock" if database else home / "mlruns" / "lock"
    lock = FileLock(lock_path, is_singleton=True)
    try:
        if database:
            with lock:
                if not local.exists(database):
                    _create(database)
                local.follow_move(database)
        mlflow.set_tracking_uri(uri)
        yield Store(uri, settings.experiment, mlflow.MlflowClient(uri, uri), lock)
    except (MlflowException, SQLAlchemyError, sqlite3.Error, requests.RequestException) as error:
        raise Problem(_explain(uri, secrets.hidden(str(error), given_uri))) from error
    except ModuleNotFoundError as error:  # a database's driver, or an artifact store's client
        where = secrets.hidden(uri, uri)
        raise Problem(f"MLflow at {where} needs {error.name}. Install it with pip.") from error


def _create(database: Path) -> None:
    """Migrate under another name: a kill half-way would otherwise ruin the store for good."""
    draft = database.with_name(f"{database.name}.draft")
    for leftover in (draft, Path(f"{draft}-journal")):
        leftover.unlink(missing_ok=True)
    SqlAlchemyStore(f"sqlite:///{draft}", str(database.parent / "mlruns")).engine.dispose()
    draft.replace(database)


def _without_password(uri: str) -> str:
    """Hand a server's credentials to MLflow apart, since it repeats the URI in its messages."""
    scheme, _, rest = uri.partition("://")
    if not local.is_server(uri) or "@" not in rest:
        return uri
    credentials, _, address = rest.rpartition("@")
    user, _, password = credentials.partition(":")
    os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(user)
    os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(password)
    return f"{scheme}://{address}"


def _explain(uri: str, message: str) -> str:
    cause = " ".join(message.split("\n[SQL")[0].split())
    remedy = "Check tracking.uri and MLFLOW_TRACKING_URI"
    if local.is_server(uri):
        remedy = "Check that the server is up and takes your credentials"
        if re.search("timeout|timed out|Connection", cause, re.IGNORECASE):
            cause = "the server does not answer"
    elif re.search("disk is full|disk I/O", cause):
        remedy = "Free some disk space"
    elif re.search("malformed|not a database", cause):
        remedy = "Move that file aside: `digitlab log REF...` rebuilds runs from Git"
    return (
        f"MLflow at {secrets.hidden(uri, uri)} failed: {cause[:300]}.\n"
        f"{remedy}, then run the command again. Results in the workspace are kept."
    )
