"""digitlab promote: make a result the champion, if it passes the gate and is not behind."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline import params
from pipeline.commands.log import log_reference
from pipeline.errors import Problem
from pipeline.files import Files
from pipeline.refs import references
from pipeline.refs.references import Reference
from pipeline.report.promotion import reason, version_tags
from pipeline.results.comparison import Comparison, Promotion, of_results
from pipeline.tracking import local, logged_models, lookup, registry
from pipeline.tracking.store import Store
from pipeline.training import startup


def promote(root: Path, name: str, force: bool) -> Promotion:
    _require_aliases(root)
    candidate = references.resolve_current(root, name)
    with references.open_store(root) as store, store.lock:
        promotion = Promotion(candidate.result.name, store.model_name, force)
        champion = registry.champion(store)
        if champion:
            comparison = _compare(store, champion, candidate, force)
            promotion = replace(promotion, replaced=str(champion.version), comparison=comparison)
            if not promotion.is_allowed:
                return promotion

        run = store.client.get_run(log_reference(root, store, candidate))
        if champion and champion.run_id == run.info.run_id:
            return replace(promotion, version=promotion.replaced)
        model = logged_models.read(store, run)
        if model is None:
            raise Problem(
                "This result's model is in neither DVC nor MLflow. Fetch it with `dvc pull`, or "
                "check the revision out and run `dvc repro`."
            )
        _require_loads(model, candidate)
        version = registry.set_champion(store, run, reason(promotion), version_tags(promotion))
    return replace(promotion, version=version)


def _require_loads(model: Files, candidate: Reference) -> None:
    """Load the model as an app would. This process has not imported the project's code."""
    startup.load_tensorflow()
    try:
        logged_models.try_out(model)
    except Exception as error:  # Keras, TensorFlow and MLflow each raise their own kinds
        raise Problem(
            f"The model of {candidate.name} does not load through MLflow ({str(error)[:300]}). "
            "The champion stays. Train it again with `dvc repro --force`, and promote that."
        ) from error


def _require_aliases(root: Path) -> None:
    uri = local.locate_registry(root, params.load(root).tracking)
    if uri.partition(":")[0] == "databricks":
        raise Problem(
            "The champion is an alias, and Databricks' workspace registry has no aliases. "
            "Set MLFLOW_REGISTRY_URI to an MLflow server or a database."
        )


def _compare(store: Store, champion: Any, candidate: Reference, force: bool) -> Comparison | None:
    """Compare with the champion. With --force, only the version's description uses this."""
    try:
        run = registry.restored(store, registry.run_of(store, champion))
        results = lookup.read_result(run), candidate.result
        return of_results((references.CHAMPION, candidate.name), results, store.metric)
    except Problem as problem:
        if force:
            return None
        raise Problem(
            f"{problem}\nOr promote {candidate.name} unchecked, with --force."
        ) from problem
