"""Train the trials that MLflow does not have yet, and log each one as it ends."""

import gc
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from pipeline import files
from pipeline.errors import Damaged, Diverged
from pipeline.params import Recipe
from pipeline.report import figures
from pipeline.results.result import run_name
from pipeline.results.runner import Runner, Trained
from pipeline.tracking import lookup, runs, tags
from pipeline.tracking.store import Store
from pipeline.tuning.ranking import Trial

MAX_TRIALS_AT_ONCE = 256

log = logging.getLogger(__name__)


class Trials:
    def __init__(
        self, root: Path, store: Store, runner: Runner, grid: list[Recipe], budget: int | None
    ) -> None:
        """A search's grid is the corners of its ranges. Each model is built, to find faults now."""
        self._store = store
        self._runner = runner
        keys = [runner.provenance(recipe).trial_key(on_any_hardware=True) for recipe in grid]
        self.name = "sweep-" + files.combine(dict.fromkeys(keys, str(budget or "")))[:6]
        self._run_tags = {tags.SWEEP: self.name} | tags.of_workspace(root, None)

    def find_logged(self, recipes: list[Recipe]) -> dict[int, Trial]:
        """Return the trials that MLflow already has, by their position among the recipes."""
        trials = {position: self._find(recipe) for position, recipe in enumerate(recipes)}
        return {position: trial for position, trial in trials.items() if trial}

    def train_rest(
        self, recipes: list[Recipe], done: dict[int, Trial], on_trained: Callable[[Recipe], None]
    ) -> list[Trial]:
        """Return one trial for each recipe, in their order."""
        trials = dict(done)
        waiting = {n: recipe for n, recipe in enumerate(recipes) if n not in done}
        for position, training in self._train(waiting):
            try:
                trials[position] = self._log(training.result())
            except Diverged as divergence:
                trials[position] = self._log_failure(recipes[position], str(divergence))
            on_trained(recipes[position])
            gc.collect(1)  # each query leaves cycles behind, and our processes seldom collect
        return [trials[position] for position in sorted(trials)]

    def _train(self, waiting: dict[int, Recipe]) -> Iterator[tuple[int, Future[Trained]]]:
        """Yield each training as it ends. The next starts first, so that the pool stays busy."""
        threads = ThreadPoolExecutor(MAX_TRIALS_AT_ONCE)
        running: dict[Future[Trained], int] = {}

        def fill_slots() -> None:
            while waiting and len(running) < self._runner.pool.count_slots():
                position = next(iter(waiting))
                training = threads.submit(self._runner.train_and_score, waiting.pop(position))
                running[training] = position

        fill_slots()
        while running:
            finished = min(wait(running, return_when=FIRST_COMPLETED).done, key=running.__getitem__)
            position = running.pop(finished)
            fill_slots()
            yield position, finished
        threads.shutdown()

    def _find(self, recipe: Recipe) -> Trial | None:
        # A cluster's nodes may differ, so there a run from any hardware will do.
        key = self._runner.provenance(recipe).trial_key(self._runner.pool.is_remote)
        for logged in lookup.runs_of_trial(self._store, key):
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

    def _log(self, trained: Trained) -> Trial:
        result = figures.add_to(trained.result, trained.outputs[0], self._runner.dataset)
        run_id = runs.log(
            self._store, result, lambda: trained.model, self._run_tags, trained.seconds
        )
        return Trial(
            run_id, result.name, result.provenance.params, result.predictions("validation")
        )

    def _log_failure(self, recipe: Recipe, cause: str) -> Trial:
        key, params = self._runner.provenance(recipe).trial_key(), recipe.flat()
        name = run_name(params, key)
        log.info(f"{name} failed. {cause}")
        run_tags = self._run_tags | {tags.TRIAL: key}
        run_id = runs.log_failure(self._store, name, params, cause, run_tags)
        return Trial(run_id, name, params, validation=None)
