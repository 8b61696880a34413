"""The champion is an alias on the registered model that is named after the experiment."""

import json
import logging
from typing import Any

from mlflow.entities import Run

from pipeline.errors import Problem
from pipeline.tracking import logged_models, lookup
from pipeline.tracking.store import Store

ALIAS = "champion"
VERSIONS_TAG = "mlflow.modelVersions"  # without it, a model's page says "Not registered"
MAX_DESCRIPTION_LENGTH = 5000  # the limit of MLflow's database

log = logging.getLogger(__name__)


def champion(store: Store) -> Any:
    registered = store.get_or_none(store.client.get_registered_model, store.model_name)
    if registered is None or ALIAS not in registered.aliases:
        return None
    return store.client.get_model_version(store.model_name, registered.aliases[ALIAS])


def run_of(store: Store, version: Any) -> Run:
    """Return the version's run. A deleted run counts too, because its model is still served."""
    run: Run | None = store.get_or_none(store.client.get_run, version.run_id or "none")
    if run is None:
        raise Problem(
            f"The run of the champion, version {version.version}, is not in this store: `mlflow "
            "gc` removes deleted runs permanently. Promote a revision that holds its result again, "
            "with `digitlab promote REF --force`."
        )
    return run


def version_of(store: Store, run: Run) -> Any:
    versions = store.client.search_model_versions(f"run_id = '{run.info.run_id}'")
    return next((version for version in versions if version.name == store.model_name), None)


def restored(store: Store, run: Run) -> Run:
    """Return a registered run, restoring it if it is deleted so that `mlflow gc` spares it."""
    if not lookup.is_deleted(run):
        return run
    store.client.restore_run(run.info.run_id)
    log.info(f"Restored the deleted run {run.info.run_name}, since its model is registered.")
    return store.client.get_run(run.info.run_id)


def set_champion(store: Store, run: Run, reason: str, version_tags: dict[str, str]) -> str:
    """Move the alias to this run's model, and return its version. A run is registered once."""
    client, name = store.client, store.model_name
    if not store.get_or_none(client.get_registered_model, name):
        client.create_registered_model(name)
    entry = version_of(store, run) or _register(store, run)

    newest_first = "\n\n---\n\n".join(filter(None, [reason, entry.description]))
    client.update_model_version(name, entry.version, newest_first[:MAX_DESCRIPTION_LENGTH])
    for key, value in version_tags.items():
        client.set_model_version_tag(name, entry.version, key, value)
    client.set_registered_model_alias(name, ALIAS, entry.version)
    return str(entry.version)


def _register(store: Store, run: Run) -> Any:
    model = logged_models.of_run(store, run)
    # A separate registry cannot look up a model by its id.
    is_separate = store.registry_uri != store.uri
    source = model.artifact_location if is_separate else f"models:/{model.model_id}"
    model_id = None if is_separate else model.model_id
    entry = store.client.create_model_version(
        store.model_name, source, run.info.run_id, model_id=model_id
    )
    versions = json.loads(model.tags.get(VERSIONS_TAG, "[]"))
    versions.append({"name": entry.name, "version": entry.version})
    store.client.set_logged_model_tags(model.model_id, {VERSIONS_TAG: json.dumps(versions)})
    return entry
