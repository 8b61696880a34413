"""Train the trials that MLflow does not have yet, and log each as it ends."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pipeline import console, provenance, results, scoring
from pipeline.console import Problem, note
from pipeline.data.dataset import Dataset
from pipeline.params import Recipe
from pipeline.results import Result
from pipeline.review.statistics import Side
from pipeline.sweep.workers import Outcome, Workers
from pipeline.tracking import lineage, runs
from pipeline.tracking.store import Store
from pipeline.trained import Diverged


@dataclass(frozen=True)
class Trial:
    """What the ranking needs. Keeping no more than this keeps a long sweep's memory flat."""

    recipe: Recipe
    name: str
    run_id: str
    validation: Side | None  # None: it diverged

    @classmethod
    def of(cls, recipe: Recipe, run_id: str, result: Result) -> "Trial":
        answers = result.answers("validation")
        return cls(recipe, result.name, run_id, Side(answers.seeds, answers.correct))


def run(
    root: Path, store: Store, dataset: Dataset, recipes: list[Recipe], workers: Workers
) -> list[Trial]:
    made_with = provenance.code(*provenance.TRAINING_STAGES), provenance.environment()
    keys = {
        r: results.trial_key(r.flat(), dataset.about.source_digest, *made_with) for r in recipes
    }
    sweep = {lineage.SWEEP: "sweep-" + provenance.combine(dict.fromkeys(keys.values(), ""))[:6]}
    done = {r: found for r in recipes if (found := _recall(store, r, keys[r], sweep))}
    note(f"{sweep[lineage.SWEEP]}: {len(recipes)} trials, {len(done)} already done")

    tags = sweep | lineage.of_workspace(root, None)
    waiting = [recipe for recipe in recipes if recipe not in done]
    with console.progress("sweep", len(waiting), " trials") as advance:
        for recipe, outcome in _as_finished(workers, waiting):
            done[recipe] = _record(
                store, dataset, recipe, outcome, tags | {runs.TRIAL: keys[recipe]}
            )
            advance(1)
    return [done[recipe] for recipe in recipes]


def _record(
    store: Store, dataset: Dataset, recipe: Recipe, outcome: Outcome, tags: dict[str, str]
) -> Trial:
    if isinstance(outcome, Diverged):
        name = results.run_name(recipe.flat(), tags[runs.TRIAL])
        note(f"{name} failed. {outcome}")
        return Trial(
            recipe, name, runs.log_failure(store, name, recipe.flat(), str(outcome), tags), None
        )
    if isinstance(outcome, Problem):
        raise outcome
    trained, model = outcome
    result = scoring.score(trained, dataset)
    return Trial.of(recipe, runs.log(store, result, lambda: model, tags), result)


def _recall(store: Store, recipe: Recipe, key: str, sweep: dict[str, str]) -> Trial | None:
    for found in runs.tagged(store, runs.TRIAL, key):
        if runs.FAILURE in found.data.tags:
            trial = Trial(recipe, found.info.run_name, found.info.run_id, None)
        elif runs.is_finished(found):
            try:
                trial = Trial.of(recipe, found.info.run_id, runs.read_result(store, found))
            except results.Damaged:
                continue  # training it again puts its files back
        else:
            continue
        runs.add_tags(store, found, sweep)
        return trial
    return None


def _as_finished(workers: Workers, recipes: list[Recipe]) -> Iterator[tuple[Recipe, Outcome]]:
    """Keep each worker busy, with one more trial in hand."""
    queue = iter(recipes)
    running: dict[Future[Outcome], Recipe] = {}
    while True:
        room = max(0, workers.slots() + 1 - len(running))
        running |= {workers.submit(recipe): recipe for recipe in islice(queue, room)}
        if not running:
            return
        future = wait(running, return_when=FIRST_COMPLETED).done.pop()
        yield running.pop(future), future.result()
