"""Run a sweep: check its settings, train them, rank them, and apply the winner."""

import logging
import os
import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pipeline import parallel, params, progress, project
from pipeline.commands import edit_params
from pipeline.commands.sweep.trials import Trials
from pipeline.data import sources
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem
from pipeline.params import Params, Recipe
from pipeline.refs import references
from pipeline.results.runner import Runner
from pipeline.tracking import links, local, tables, ui
from pipeline.tracking.store import Store
from pipeline.training import cluster, resources
from pipeline.training.pools import LocalProcesses, Pool
from pipeline.tuning import axes, ranking, search
from pipeline.tuning.axes import Axes, Range
from pipeline.tuning.ranking import Setting, Trial
from pipeline.verdict.predictions import Metric

DEFAULT_BUDGET = 60
MAX_PROCESSES = 4  # a search trains this many trials at once
BYTES_PER_PROCESS = 6 * 10**9  # for TensorFlow, and the largest data set

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    keys: list[str]
    metric: Metric
    ranked: list[Trial]  # a grid's trials, or a search's winner on fresh seeds
    searched: list[Setting]  # empty for a grid
    link: str  # how to see the ranking in MLflow

    def apply_winner(self, root: Path) -> edit_params.Changes:
        if self.ranked[0].validation is None:
            raise Problem("The winner diverged on a fresh seed, so it was not applied.")
        return edit_params.set_values(root, {key: self.ranked[0].params[key] for key in self.keys})


def sweep(root: Path, arguments: list[str], budget: int | None, ray_address: str | None) -> Sweep:
    project.require_own_code(root, "sweep")
    settings = params.load(root)
    swept = axes.parse(settings, arguments)
    if budget is None and any(isinstance(axis, Range) for axis in swept.values()):
        budget = DEFAULT_BUDGET
    if budget is not None:
        search.check(swept, budget)
    recipes = axes.expand(settings, swept)

    dataset = sources.load_or_prepare(settings.data, root)
    pool = _open_pool(settings, dataset, budget, ray_address)
    with closing(pool), references.open_store(root) as store:
        trials = Trials(root, store, Runner(root, dataset, pool), recipes, budget)
        searched: list[Setting] = []
        if budget is None:
            ranked = _run_grid(trials, recipes, settings.review.metric)
        else:
            searched, confirmed = _run_search(trials, settings, swept, budget)
            ranked = [confirmed]
        link = _publish(store, trials.name, ranking.by_run(ranked, searched))
    return Sweep(list(swept), settings.review.metric, ranked, searched, link)


def _open_pool(settings: Recipe, dataset: Dataset, budget: int | None, address: str | None) -> Pool:
    if address := address or os.environ.get("DIGITLAB_RAY"):
        return cluster.Cluster(address, dataset)
    # A grid's seeds fill the cores from one process, but a search trains one seed per trial.
    may_use_gpu = settings.train.device != "cpu" and shutil.which("nvidia-smi")
    if budget is None or may_use_gpu:
        return LocalProcesses()
    for_cores = parallel.cores() // (1 + settings.train.threads)
    for_memory = resources.free_memory() // BYTES_PER_PROCESS
    return LocalProcesses(max(1, min(for_cores, for_memory, MAX_PROCESSES)))


def _publish(store: Store, name: str, ranks: dict[str, str]) -> str:
    """Store the ranking, and say where to see it. A link is given only if it works now."""
    tables.set_ranks(store, name, ranks)
    page = tables.share(store, name)
    if local.is_server(store.uri):
        return f"In MLflow: {links.server_address(store.uri)}{page}"
    if address := ui.running_address(store.home):
        return f"In MLflow: {address}{page}"
    return f"To see it in MLflow: digitlab ui {name}"


def _run_grid(trials: Trials, recipes: list[Recipe], metric: Metric) -> list[Trial]:
    done = trials.find_logged(recipes)
    log.info(f"{trials.name}: {len(recipes)} trials, {len(done)} already done")
    with progress.track("sweep", len(recipes) - len(done), " trials") as advance:
        ranked = ranking.rank(trials.train_rest(recipes, done, lambda _: advance(1)), metric)
    if ranked[0].validation is None:
        raise Problem("Every trial diverged. Try lower learning rates.")
    return ranked


def _run_search(
    trials: Trials, settings: Params, swept: Axes, budget: int
) -> tuple[list[Setting], Trial]:
    """A search resumes by starting again, and takes the trials that it finished from MLflow."""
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

        outcome = search.Search(settings, swept, settings.review.metric, train).run(budget)
    if reused:
        log.info(f"{reused:,} seeds were already done")
    return outcome
