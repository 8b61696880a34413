"""The champion: an alias on the registered model that bears the experiment's name."""

from pipeline.tracking.store import Store  # isort: skip  # it imports MLflow the quick way

from mlflow.entities import Run

from pipeline.console import Problem
from pipeline.tracking import runs

ALIAS = "champion"


def champion(store: Store) -> Run | None:
    """The champion's run. It is read even if someone deleted it: the model is still served."""
    registered = store.optional(store.client.get_registered_model, store.name)
    version = registered.aliases.get(ALIAS) if registered else None
    if version is None:
        return None
    run: Run = store.client.get_run(store.client.get_model_version(store.name, version).run_id)
    return run


def crown(store: Store, run_id: str) -> str:
    """Move the alias to this run's model, and return its version. A run is registered once."""
    client = store.client
    model = runs.logged_model(store, client.get_run(run_id))
    if model is None:
        raise Problem(
            "This result's model is in neither DVC nor MLflow. Fetch it with `dvc pull`, or "
            "check the revision out and run `dvc repro`."
        )
    if not store.optional(client.get_registered_model, store.name):
        client.create_registered_model(store.name)
    known = [
        v for v in client.search_model_versions(f"run_id = '{run_id}'") if v.name == store.name
    ]
    source = f"models:/{model.model_id}"
    entry = (
        known[0]
        if known
        else client.create_model_version(store.name, source, run_id, model_id=model.model_id)
    )
    client.set_registered_model_alias(store.name, ALIAS, entry.version)
    return str(entry.version)
