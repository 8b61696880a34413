"""digitlab promote: make a result the champion, unless it is worse than the present one."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.commands import references
from pipeline.commands.compare import compare_references
from pipeline.commands.log import log_reference
from pipeline.errors import Problem
from pipeline.results.comparison import Comparison
from pipeline.tracking import load_check, lookup, registry


@dataclass(frozen=True)
class Promotion:
    run_name: str
    model_name: str
    comparison: Comparison | None  # None for the first champion, and with --force
    version: str | None  # None if the champion stays


def promote(root: Path, name: str, force: bool) -> Promotion:
    candidate = references.resolve(root, name)
    if not force:
        references.require_current(candidate)

    with references.open_store(root) as store, store.lock:
        comparison = None
        if not force and registry.champion(store):
            try:
                champion = references.resolve(root, references.CHAMPION)
                comparison = compare_references(champion, candidate)
            except Problem as problem:
                raise Problem(f"{problem}\nOr promote it unchecked, with --force.") from problem
            if comparison.verdict == "worse":
                return Promotion(candidate.result.name, store.name, comparison, version=None)

        run = store.client.get_run(log_reference(root, store, candidate))
        model = lookup.read_model(store, run)
        if model is None:
            raise Problem(
                "This result's model is in neither DVC nor MLflow. Fetch it with `dvc pull`, or "
                "check the revision out and run `dvc repro`."
            )
        load_check.check_loads(model, name)
        version = registry.set_champion(store, run)
    return Promotion(candidate.result.name, store.name, comparison, version)
