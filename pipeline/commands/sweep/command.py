"""The sweep from start to end: check the grid, train it, rank it, and apply the winner."""

from dataclasses import dataclass
from pathlib import Path

from pipeline import params, project
from pipeline.commands import references, use
from pipeline.commands.sweep import cluster, grid, pools, ranking
from pipeline.data import sources
from pipeline.errors import Problem
from pipeline.report.rankings import Trial
from pipeline.tracking import links, local
from pipeline.training import model_code, resources
from pipeline.training.provenance import Provenance
from pipeline.verdict.predictions import Metric


@dataclass(frozen=True)
class Sweep:
    keys: list[str]
    metric: Metric
    ranked: list[Trial]
    link: str  # to MLflow's comparison of the trials that finished

    def apply_winner(self, root: Path) -> use.Changes:
        return use.set_values(root, {key: self.ranked[0].params[key] for key in self.keys})


def sweep(root: Path, axes: list[str], ray_address: str | None) -> Sweep:
    _require_own_code(root)
    settings = params.load(root)
    metric = settings.review.metric
    keys, recipes = grid.expand(settings, axes)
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
        opened_pool = pools.local(dataset, models)

    # The pool comes first, so that it loads TensorFlow while this process loads MLflow.
    with opened_pool as pool, references.open_store(root) as store:
        from pipeline.commands.sweep import trials

        ranked = ranking.rank(trials.run(root, store, pool, dataset, base, recipes), metric)
        finished = [trial.run_id for trial in ranked if trial.validation]
        if not finished:
            raise Problem("Every trial diverged. Try lower learning rates.")
        address = links.address(store.uri, links.comparison_page([store.experiment_id], finished))
    when = "" if local.is_server(store.uri) else ", while `digitlab ui` runs"
    return Sweep(keys, metric, ranked, f"Parallel coordinates{when}: {address}")


def _require_own_code(root: Path) -> None:
    """A clone's stages run its own pipeline/, which may not be the one that is installed."""
    if not project.holds_source(root):
        return
    stages = project.TRAINING_STAGES
    if project.code_digests(*stages, below=root) != project.code_digests(*stages):
        raise Problem(
            f"This `digitlab` runs the training code in {project.PACKAGE}, which differs from "
            "this project's pipeline/. At the top of the project, run `python -m pipeline sweep`."
        )
