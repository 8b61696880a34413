"""The champion: an alias on the registered model that bears the experiment's name."""

from mlflow.entities import Run

from pipeline.tracking import lookup
from pipeline.tracking.store import Store

ALIAS = "champion"


def champion(store: Store) -> Run | None:
    """The champion's run. It is read even if someone deleted it: the model is still served."""
    registered = store.get_or_none(store.client.get_registered_model, store.name)
    if registered is None or ALIAS not in registered.aliases:
        return None
    version = store.client.get_model_version(store.name, registered.aliases[ALIAS])
    run: Run = store.client.get_run(version.run_id)
    return run


def set_champion(store: Store, run: Run) -> str:
    """Move the alias to this run's model, and return its version. A run is registered once."""
    client, run_id = store.client, run.info.run_id
    if not store.get_or_none(client.get_registered_model, store.name):
        client.create_registered_model(store.name)

    versions = client.search_model_versions(f"run_id = '{run_id}'")
    entry = next((version for version in versions if version.name == store.name), None)
    if entry is None:
        model_id = lookup.logged_model(store, run).model_id
        source = f"models:/{model_id}"
        entry = client.create_model_version(store.name, source, run_id, model_id=model_id)
    client.set_registered_model_alias(store.name, ALIAS, entry.version)
    return str(entry.version)
