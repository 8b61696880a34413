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
    has_scheme = "://" in uri or uri.startswith("databricks")
    if uri.startswith("file:") or not has_scheme:
        raise Problem(
            f"The tracking URI {secrets.hidden(uri, uri)} names neither a server nor a database. "
            "Set tracking.uri or MLFLOW_TRACKING_URI to http://HOST:PORT or sqlite:///FILE.db, "
            "or leave both unset."
        )
    path = database(uri)
    return f"{SQLITE}{(home / path).resolve()}" if path else uri


def database(uri: str) -> Path | None:
    return Path(uri.removeprefix(SQLITE)) if uri.startswith(SQLITE) else None


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def exists(database: Path) -> bool:
    return database.is_file() and database.stat().st_size > 0


def is_absent(home: Path, settings: Tracking) -> bool:
    """Whether there is no store to look in. Telling costs no import of MLflow."""
    path = database(locate(home, settings))
    return path is not None and not exists(path)


def new_experiment(database: Path) -> tuple[str, dict[str, str]]:
    """A new experiment's artifact folder, and the tag by which `follow_move` will know it."""
    folder = database.parent / "mlruns" / uuid.uuid4().hex[:8]
    return str(folder), {FOLDER_TAG: str(database.parent)}


def follow_move(database: Path) -> None:
    """MLflow stores absolute paths, and has no call to mend them after a move or a copy."""
    here = str(database.parent)
    with closing(sqlite3.connect(database, timeout=20)) as connection, connection:
        query = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
        for (old_folder,) in connection.execute(query, (FOLDER_TAG, here)).fetchall():
            prefixes = {
                "old": os.path.join(old_folder, "mlruns", ""),
                "new": os.path.join(here, "mlruns", ""),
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
