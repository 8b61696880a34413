"""Open the MLflow store that a project logs to."""

import logging
import os
import re
import shutil
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import mlflow
import requests
import sqlalchemy
from filelock import FileLock
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from pipeline import files
from pipeline.errors import Problem
from pipeline.params import Params
from pipeline.tracking import failures, links, local, secrets, servers
from pipeline.verdict.predictions import Metric

RUNS_PER_PAGE = 1000

log = logging.getLogger(__name__)


@dataclass
class Store:
    home: Path  # the project's folder
    uri: str  # without a server's credentials
    registry_uri: str
    name: str  # the experiment's name
    metric: Metric  # the project ranks its runs by this
    client: mlflow.MlflowClient
    lock: FileLock  # held from a search until what it did not find is created

    @cached_property
    def experiment_id(self) -> str:
        """Return the experiment's id, after creating it or restoring it if it was deleted."""
        with self.lock:
            experiment = self.client.get_experiment_by_name(self.name)
            if experiment is None:
                folder, tags = local.new_experiment(self.home, self.uri)
                experiment_id: str = self.client.create_experiment(self.name, folder, tags)
            else:
                experiment_id = experiment.experiment_id
                if experiment.lifecycle_stage == "deleted":
                    self.client.restore_experiment(experiment_id)
                    log.info(f"Restored the deleted MLflow experiment {self.name}.")
            for key, value in links.experiment_tags(experiment_id, self.metric).items():
                if experiment is None or key not in experiment.tags:
                    self.client.set_experiment_tag(experiment_id, key, value)
            return experiment_id

    @property
    def model_name(self) -> str:
        """Return the registered model's name: the experiment's, with - for any / or :."""
        return "-".join(filter(None, re.split("[/:]", self.name)))

    @staticmethod
    def get_or_none(getter: Callable[[str], Any], key: str) -> Any:
        """Return `getter(key)`, or None if MLflow has no such item."""
        try:
            return getter(key)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def search(
        self, condition: str = "", experiments: list[str] | None = None, deleted_too: bool = False
    ) -> Iterator[Run]:
        """Yield every matching run, oldest first."""
        token = None
        while True:
            page = self.client.search_runs(
                experiments or [self.experiment_id],
                condition,
                ViewType.ALL if deleted_too else ViewType.ACTIVE_ONLY,
                max_results=RUNS_PER_PAGE,
                order_by=["attributes.start_time ASC"],
                page_token=token,
            )
            yield from page
            token = page.token
            if not token:
                return


@contextmanager
def opened(home: Path, settings: Params) -> Iterator[Store]:
    for library in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL)  # failures reach us as exceptions
    given_uri = local.locate(home, settings.tracking)
    given_registry_uri = local.locate_registry(home, settings.tracking)
    uri = secrets.without_credentials(given_uri)
    registry_uri = secrets.without_credentials(given_registry_uri)
    client_uri = secrets.for_client(given_uri)
    client_registry_uri = secrets.for_client(given_registry_uri)
    database = local.sqlite_file(uri)
    lock_path = f"{database}.lock" if database else home / local.FOLDER / "lock"
    lock = FileLock(lock_path, is_singleton=True)

    def hidden(text: str) -> str:
        for spelling in (client_uri, client_registry_uri, given_uri, given_registry_uri):
            text = secrets.hidden(text, spelling)
        return text

    where = hidden(uri if registry_uri == uri else f"{uri}, with its registry at {registry_uri},")
    earlier_uri = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    try:
        _make_ready(client_uri, lock)
        _set_global_uri(client_uri)
        client = mlflow.MlflowClient(client_uri, client_registry_uri)
        experiment, metric = settings.tracking.experiment, settings.review.metric
        yield Store(home, uri, registry_uri, experiment, metric, client, lock)
    except (MlflowException, SQLAlchemyError, sqlite3.Error, requests.RequestException) as error:
        raise Problem(failures.explain(where, hidden(str(error)))) from error
    except ModuleNotFoundError as error:  # a database's driver, or an artifact store's client
        raise Problem(f"MLflow at {where} needs {error.name}. Install it with pip.") from error
    finally:
        _set_global_uri(earlier_uri)


def _set_global_uri(uri: str | None) -> None:
    """Set the global tracking URI, which some MLflow calls use.

    MLflow also sets MLFLOW_TRACKING_URI. That is undone, because it would override params.yaml.
    """
    variable = os.environ.get("MLFLOW_TRACKING_URI")
    mlflow.set_tracking_uri(uri)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    if variable is not None:
        os.environ["MLFLOW_TRACKING_URI"] = variable


def _make_ready(uri: str, lock: FileLock) -> None:
    if local.is_server(uri):
        servers.require_version(uri)
    elif database := local.sqlite_file(uri):
        with lock:
            if not local.exists(database):
                _create(database)
            local.follow_move(database)
    elif local.is_database(uri):
        # MLflow would retry for two minutes, even with a wrong password.
        sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect().close()


def _create(database: Path) -> None:
    """Build the database in a draft folder, because a kill during its migration would ruin it."""
    folder = database.with_name(f"{database.name}.draft")
    draft = folder / f"{uuid.uuid4().hex}.db"  # MLflow migrates a URI only once per process
    folder.mkdir(parents=True, exist_ok=True)
    mlflow.MlflowClient(f"{local.SQLITE}{draft}").search_experiments()
    files.write(database.parent, {database.name: draft.read_bytes()})
    shutil.rmtree(folder, ignore_errors=True)
