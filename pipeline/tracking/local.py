"""Where a project's store is, and the care that one on the local disk needs."""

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
FOLDER = "mlruns"  # for artifacts, and for notes of ours that Git should ignore
FOLDER_TAG = "digitlab.folder"
PATH_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}

log = logging.getLogger(__name__)


def locate(home: Path, settings: Tracking) -> str:
    """The tracking URI, with a relative database placed in the project's own folder."""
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
    """Whether there is no store to look in. Telling costs no import of MLflow."""
    path = sqlite_file(locate(home, settings))
    return path is not None and not exists(path)


def new_experiment(home: Path, uri: str) -> tuple[str | None, dict[str, str]]:
    """A new experiment's artifact folder, and the tag by which `follow_move` will know it.

    A server chooses the folder itself. For a database, MLflow would take the current one.
    """
    if not is_database(uri):
        return None, {}
    path = sqlite_file(uri)
    parent = path.parent if path else home
    return str(parent / FOLDER / uuid.uuid4().hex[:8]), {FOLDER_TAG: str(parent)}


def follow_move(database: Path) -> None:
    """MLflow stores absolute paths, and has no call to mend them after a move or a copy."""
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
