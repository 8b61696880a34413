"""The sweep from start to end: check its settings, train them, rank them, and apply the winner."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline import params, progress, project
from pipeline.commands import use
from pipeline.commands.sweep import cluster, pools
from pipeline.data import sources
from pipeline.errors import Problem
from pipeline.params import Params, Recipe
from pipeline.refs import references
from pipeline.tracking import links, local
from pipeline.training import model_code, resources
from pipeline.training.provenance import Provenance
from pipeline.tuning import axes, grid, ranking
from pipeline.tuning.axes import Axes, Range
from pipeline.tuning.trials import Setting, Trial
from pipeline.verdict.predictions import Metric

if TYPE_CHECKING:
    from pipeline.commands.sweep.trials import Trials
    from pipeline.tracking.store import Store

DEFAULT_BUDGET = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    keys: list[str]
    metric: Metric
    ranked: list[Trial]  # a grid's trials, or a search's winner on fresh seeds
    searched: list[Setting]  # none for a grid
    link: str  # how to see the ranking in MLflow

    def apply_winner(self, root: Path) -> use.Changes:
        if self.ranked[0].validation is None:
            raise Problem("The winner diverged on a fresh seed, so it was not applied.")
        return use.set_values(root, {key: self.ranked[0].params[key] for key in self.keys})


def sweep(root: Path, arguments: list[str], budget: int | None, ray_address: str | None) -> Sweep:
    """A range or a budget makes it a search. Otherwise it is a grid."""
    project.require_own_code(root, "sweep")
    settings = params.load(root)
    swept = axes.parse(settings, arguments)
    if budget is None and any(isinstance(axis, Range) for axis in swept.values()):
        budget = DEFAULT_BUDGET
    if budget is not None:
        from pipeline.tuning import search

        search.check(swept, budget)
    recipes = grid.expand(settings, swept)

    models = model_code.read(root)
    dataset = sources.load_or_prepare(settings.data, root)
    for recipe in recipes:
        model_code.check_name(recipe.model, models)
        resources.check_batch_size(recipe.train.batch_size, len(dataset.labels["train"]))
    base = Provenance.of(root, settings, dataset, models)
    base = base.with_fields(code=base.code | project.code_digests("evaluate"))
    if ray_address:
        opened_pool = cluster.connect(ray_address, dataset, models)
    else:
        opened_pool = pools.local(dataset, models, pools.count_processes(settings, budget))

    # The pool comes first, so that it loads TensorFlow while this process loads MLflow.
    with opened_pool as pool, references.open_store(root) as store:
        from pipeline.commands.sweep.trials import Trials

        trials = Trials(root, store, pool, dataset, base, recipes, budget)
        searched: list[Setting] = []
        if budget is None:
            ranked = _run_grid(trials, recipes, settings.review.metric)
        else:
            searched, confirmed = _run_search(trials, settings, swept, budget)
            ranked = [confirmed]
        link = _publish(store, trials.name, ranking.by_run(ranked, searched))
    return Sweep(list(swept), settings.review.metric, ranked, searched, link)


def _publish(store: "Store", name: str, ranks: dict[str, str]) -> str:
    """Store the ranking, and say where to see it. A link is given only if it works now."""
    from pipeline.tracking import running_ui, tables

    tables.set_ranks(store, name, ranks)
    page = tables.share(store, name)
    if local.is_server(store.uri):
        return f"In MLflow: {links.server_address(store.uri)}{page}"
    if address := running_ui.address(store.home):
        return f"In MLflow: {address}{page}"
    return f"To see it in MLflow: digitlab ui {name}"


def _run_grid(trials: "Trials", recipes: list[Recipe], metric: Metric) -> list[Trial]:
    done = trials.find_logged(recipes)
    log.info(f"{trials.name}: {len(recipes)} trials, {len(done)} already done")
    with progress.track("sweep", len(recipes) - len(done), " trials") as advance:
        ranked = ranking.rank(trials.train_rest(recipes, done, lambda _: advance(1)), metric)
    if ranked[0].validation is None:
        raise Problem("Every trial diverged. Try lower learning rates.")
    return ranked


def _run_search(
    trials: "Trials", settings: Params, swept: Axes, budget: int
) -> tuple[list[Setting], Trial]:
    """It resumes by running again from the start, with MLflow's answers while they last."""
    from pipeline.tuning.search import Search

    log.info(f"{trials.name}: a search with a budget of {budget:,} seeds")
    reused = 0
    with progress.track("search", budget, " seeds") as advance:

        def train(recipes: list[Recipe]) -> list[Trial]:
            nonlocal reused
            done = trials.find_logged(recipes)
            seeds = sum(recipes[position].train.seeds for position in done)
            reused += seeds
            advance(seeds)
            return trials.train_rest(recipes, done, lambda recipe: advance(recipe.train.seeds))

        outcome = Search(settings, swept, settings.review.metric, train).run(budget)
    if reused:
        log.info(f"{reused:,} seeds were already done")
    return outcome
