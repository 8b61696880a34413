"""Train the trials that MLflow does not have yet, and log each as it ends."""

import logging
from pathlib import Path

from pipeline import files, progress
from pipeline.commands.sweep.pools import Outcome, Pool
from pipeline.data.dataset import Dataset
from pipeline.errors import Damaged, Diverged
from pipeline.params import Recipe
from pipeline.report import figures
from pipeline.report.rankings import Trial
from pipeline.results import scoring
from pipeline.results.result import run_name, trial_key
from pipeline.tracking import lookup, runs, tags
from pipeline.tracking.store import Store
from pipeline.training.provenance import Provenance

log = logging.getLogger(__name__)


def run(
    root: Path, store: Store, pool: Pool, dataset: Dataset, base: Provenance, recipes: list[Recipe]
) -> list[Trial]:
    """One trial for each recipe, in their order. `base` is their provenance but for the params."""
    provenances = [base.with_fields(params=recipe.flat()) for recipe in recipes]
    sweep_name = "sweep-" + files.combine(dict.fromkeys(map(trial_key, provenances), ""))[:6]
    sweep_tag = {tags.SWEEP: sweep_name}

    # Another device or processor gives other bits, so its trials are not reused.
    environments = {
        device: pool.environments(device) for device in {r.train.device for r in recipes}
    }
    trials = {}
    for position, recipe in enumerate(recipes):
        on_each_machine = [
            provenances[position].with_fields(environment=environment)
            for environment in environments[recipe.train.device]
        ]
        provenances[position] = on_each_machine[0]
        if trial := _find_logged(store, on_each_machine, sweep_tag):
            trials[position] = trial
    log.info(f"{sweep_name}: {len(recipes)} trials, {len(trials)} already done")

    waiting = [position for position in range(len(recipes)) if position not in trials]
    if waiting:
        pool.check(recipes)
    run_tags = sweep_tag | tags.of_workspace(root, None)
    with progress.track("sweep", len(waiting), " trials") as advance:
        for index, outcome in pool.train([recipes[position] for position in waiting]):
            position = waiting[index]
            trials[position] = _log(store, dataset, provenances[position], outcome, run_tags)
            advance(1)
    return [trials[position] for position in sorted(trials)]


def _find_logged(
    store: Store, variants: list[Provenance], sweep_tag: dict[str, str]
) -> Trial | None:
    """The variants differ only in their machine, and a run from any of them will do."""
    keys = sorted({trial_key(provenance) for provenance in variants})
    for logged in (run for key in keys for run in lookup.runs_of_trial(store, key)):
        if tags.FAILURE in logged.data.tags:
            validation = None
        elif lookup.is_finished(logged):
            try:
                validation = lookup.read_result(logged).predictions("validation")
            except Damaged:
                continue  # training it again puts its files back
        else:
            continue
        runs.update_tags(store, logged, sweep_tag)
        return Trial(logged.info.run_id, logged.info.run_name, variants[0].params, validation)
    return None


def _log(
    store: Store,
    dataset: Dataset,
    provenance: Provenance,
    outcome: Outcome,
    run_tags: dict[str, str],
) -> Trial:
    if isinstance(outcome, Diverged):
        key = trial_key(provenance)
        run_tags = run_tags | {tags.TRIAL: key}
        name = run_name(provenance.params, key)
        log.info(f"{name} failed. {outcome}")
        run_id = runs.log_failure(store, name, provenance.params, str(outcome), run_tags)
        return Trial(run_id, name, provenance.params, validation=None)

    kept = outcome[0]
    result = figures.add_to(scoring.score(provenance, outcome, dataset), kept, dataset)
    run_id = runs.log(store, result, lambda: kept.model, run_tags)
    return Trial(run_id, result.name, provenance.params, result.predictions("validation"))
