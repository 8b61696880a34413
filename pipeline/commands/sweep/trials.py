"""Train the trials that MLflow does not have yet, and log each as it ends."""

import gc
import logging
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

from pipeline import files
from pipeline.commands.sweep.pools import Outcome, Pool
from pipeline.data.dataset import Dataset
from pipeline.errors import Damaged, Diverged
from pipeline.params import Recipe
from pipeline.report import figures
from pipeline.results import scoring
from pipeline.results.result import run_name, trial_key
from pipeline.tracking import lookup, runs, tags
from pipeline.tracking.store import Store
from pipeline.training.output import total_seconds
from pipeline.training.provenance import Provenance
from pipeline.tuning.trials import Trial

log = logging.getLogger(__name__)


class Trials:
    """Those of one sweep."""

    def __init__(
        self,
        root: Path,
        store: Store,
        pool: Pool,
        dataset: Dataset,
        base: Provenance,
        grid: list[Recipe],
        budget: int | None,
    ) -> None:
        """`base` is each trial's provenance, but for its params. A search's grid is its corners."""
        self._root = root
        self._store = store
        self._pool = pool
        self._dataset = dataset
        self._base = base
        self._unchecked = grid
        self._environments = cache(pool.environments)
        keys = [trial_key(base.with_fields(params=recipe.flat())) for recipe in grid]
        self.name = "sweep-" + files.combine(dict.fromkeys(keys, str(budget or "")))[:6]

    def find_logged(self, recipes: list[Recipe]) -> dict[int, Trial]:
        """By position."""
        trials = {position: self._find(recipe) for position, recipe in enumerate(recipes)}
        return {position: trial for position, trial in trials.items() if trial}

    def train_rest(
        self, recipes: list[Recipe], done: dict[int, Trial], on_trained: Callable[[Recipe], None]
    ) -> list[Trial]:
        """One trial for each recipe, in their order."""
        trials = dict(done)
        waiting = [position for position in range(len(recipes)) if position not in trials]
        if waiting and self._unchecked:
            self._pool.check(self._unchecked)
            self._unchecked = []
        for index, outcome in self._pool.train([recipes[position] for position in waiting]):
            position = waiting[index]
            trials[position] = self._log(self._provenances(recipes[position])[0], outcome)
            on_trained(recipes[position])
            gc.collect(1)  # each query leaves cycles behind, and our processes seldom collect
        return [trials[position] for position in sorted(trials)]

    @cached_property
    def _run_tags(self) -> dict[str, str]:
        return {tags.SWEEP: self.name} | tags.of_workspace(self._root, None)

    def _provenances(self, recipe: Recipe) -> list[Provenance]:
        """One for each machine. Another device or processor gives other bits."""
        return [
            self._base.with_fields(params=recipe.flat(), environment=environment)
            for environment in self._environments(recipe.train.device)
        ]

    def _find(self, recipe: Recipe) -> Trial | None:
        """A run from any of this sweep's machines will do."""
        keys = sorted({trial_key(provenance) for provenance in self._provenances(recipe)})
        for logged in (run for key in keys for run in lookup.runs_of_trial(self._store, key)):
            if tags.FAILURE in logged.data.tags:
                validation = None
            elif lookup.is_finished(logged):
                try:
                    validation = lookup.read_result(logged).predictions("validation")
                except Damaged:
                    continue  # training it again puts its files back
            else:
                continue
            runs.update_tags(self._store, logged, {tags.SWEEP: self.name})
            return Trial(logged.info.run_id, logged.info.run_name, recipe.flat(), validation)
        return None

    def _log(self, provenance: Provenance, outcome: Outcome) -> Trial:
        if isinstance(outcome, Diverged):
            key = trial_key(provenance)
            run_tags = self._run_tags | {tags.TRIAL: key}
            name = run_name(provenance.params, key)
            log.info(f"{name} failed. {outcome}")
            run_id = runs.log_failure(self._store, name, provenance.params, str(outcome), run_tags)
            return Trial(run_id, name, provenance.params, validation=None)

        kept, dataset = outcome[0], self._dataset
        result = figures.add_to(scoring.score(provenance, outcome, dataset), kept, dataset)
        seconds = total_seconds(outcome)
        run_id = runs.log(self._store, result, lambda: kept.model, self._run_tags, seconds)
        return Trial(run_id, result.name, provenance.params, result.predictions("validation"))
