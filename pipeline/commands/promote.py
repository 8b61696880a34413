"""digitlab promote: make a result the champion, if it passes the gate and is not behind."""

from pathlib import Path

from pipeline import params
from pipeline.commands import references
from pipeline.commands.log import log_reference
from pipeline.errors import Problem
from pipeline.report.promotion import Promotion
from pipeline.results.comparison import of_results
from pipeline.tracking import load_check, lookup, registry


def promote(root: Path, name: str, force: bool) -> Promotion:
    candidate = references.resolve(root, name)
    references.require_current(candidate)
    metric = params.load(root).review.metric

    with references.open_store(root) as store, store.lock:
        comparison = None
        if not force and registry.champion(store):
            try:
                champion = references.resolve(root, references.CHAMPION)
                comparison = of_results(
                    (champion.name, name), (champion.result, candidate.result), metric
                )
            except Problem as problem:
                raise Problem(f"{problem}\nOr promote it unchecked, with --force.") from problem
            if not comparison.judgement.may_replace_base:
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
