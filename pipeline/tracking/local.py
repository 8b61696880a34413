"""Locate a project's MLflow store, and look after one that is on the local disk."""

import logging
import os
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

from pipeline.errors import Problem
from pipeline.params import Tracking
from pipeline.tracking import secrets

SQLITE = "sqlite:///"
FOLDER = "mlruns"  # holds artifacts, and digitlab's own files that Git ignores
FOLDER_TAG = "digitlab.folder"
PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}

log = logging.getLogger(__name__)


def locate(home: Path, settings: Tracking) -> str:
    """Return the tracking URI. A relative SQLite path starts at the project's folder."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or settings.uri or f"{SQLITE}mlflow.db"
    check_uri(uri)
    return _in_project(home, uri)


def locate_registry(home: Path, settings: Tracking) -> str:
    uri = os.environ.get("MLFLOW_REGISTRY_URI") or locate(home, settings)
    return _in_project(home, uri)


def check_uri(uri: str) -> None:
    has_scheme = "://" in uri or uri.startswith("databricks")
    if uri.startswith("file:") or not has_scheme:
        raise Problem(
            f"The tracking URI {secrets.hidden(uri, uri)} names neither a server nor a database. "
            "Set tracking.uri or MLFLOW_TRACKING_URI to http://HOST:PORT or sqlite:///FILE.db, "
            "or leave both unset."
        )


def _in_project(home: Path, uri: str) -> str:
    path = sqlite_file(uri)
    return f"{SQLITE}{(home / path).resolve()}" if path else uri


def sqlite_file(uri: str) -> Path | None:
    return Path(uri.removeprefix(SQLITE)) if uri.startswith(SQLITE) else None


def is_database(uri: str) -> bool:
    return uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def exists(database: Path) -> bool:
    return database.is_file() and database.stat().st_size > 0


def is_absent(home: Path, settings: Tracking) -> bool:
    """Return whether the store is a file that does not exist yet, without importing MLflow."""
    path = sqlite_file(locate(home, settings))
    return path is not None and not exists(path)


def new_experiment(home: Path, uri: str) -> tuple[str | None, dict[str, str]]:
    """Return a new experiment's artifact folder, and the tag that `follow_move` looks for.

    A server chooses the folder itself. With a database, MLflow would use the working directory.
    """
    if not is_database(uri):
        return None, {}
    path = sqlite_file(uri)
    parent = path.parent if path else home
    return str(parent / FOLDER / uuid.uuid4().hex[:8]), {FOLDER_TAG: str(parent)}


def follow_move(database: Path) -> None:
    """Fix the store's absolute paths after a move or a copy. MLflow has no call for this."""
    here = str(database.parent)
    with closing(sqlite3.connect(database, timeout=20)) as connection, connection:
        query = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
        for (old_folder,) in connection.execute(query, (FOLDER_TAG, here)).fetchall():
            prefixes = {
                "old": os.path.join(old_folder, FOLDER, ""),
                "new": os.path.join(here, FOLDER, ""),
            }
            for table, column in PATH_COLUMNS.items():
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    prefixes,
                )
            connection.execute(
                "UPDATE experiment_tags SET value = ? WHERE key = ?", (here, FOLDER_TAG)
            )
            log.info(f"This store came from {old_folder}. Its paths now point here.")
