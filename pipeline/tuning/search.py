"""Find good settings on a budget of seeds: explore, race the leaders, and confirm the winner.

An erratic setting often has the luckiest single seed, so the leaders must do well again. The
winner's score then comes from seeds that were not used to choose it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import optuna

from pipeline.errors import Problem
from pipeline.params import Recipe
from pipeline.tuning.axes import Axes, Range, with_values
from pipeline.tuning.ranking import Setting, Trial
from pipeline.verdict.predictions import Metric

MIN_BUDGET = 4
MAX_BUDGET = 10_000
EXPLORED_SHARE = 0.65  # of the seeds that are not reserved for confirming the winner
RANDOM_SETTINGS = 8  # Optuna starts with this many random settings.
# Batches keep a cluster busy. Their size is fixed, so the search does not depend on the machine.
SETTINGS_PER_BATCH = 4


def check(axes: Axes, budget: int) -> None:
    if not MIN_BUDGET <= budget <= MAX_BUDGET:
        raise Problem(f"--budget is {budget:,}. Give from {MIN_BUDGET} to {MAX_BUDGET:,} seeds.")
    for key in ("train.seed", "train.seeds"):
        if key in axes:
            raise Problem(f"A search chooses its own seeds. Leave {key} out.")


@dataclass
class Search:
    base: Recipe
    axes: Axes
    metric: Metric
    train: Callable[[list[Recipe]], list[Trial]]  # one Trial for each Recipe, in order
    settings: list[Setting] = field(default_factory=list)
    seeds_used: int = 0

    def run(self, budget: int) -> tuple[list[Setting], Trial]:
        """Return every setting tried, best first, and the winner's trial on fresh seeds."""
        confirming = min(self.base.train.seeds, budget // 3)
        choosing = budget - confirming
        self._explore(math.ceil(EXPLORED_SHARE * choosing))
        ranked = self._race(choosing - self.seeds_used)
        if ranked[0].has_failed:
            raise Problem("Every trial diverged. Try lower learning rates.")
        # These are the recipe's own seeds, so this run is what `dvc repro` will give.
        (confirmed,) = self.train([self._recipe(ranked[0], self.base.train.seed, confirming)])
        return ranked, confirmed

    def _explore(self, seeds: int) -> None:
        """Train one seed for each of Optuna's suggestions."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(
            seed=self.base.train.seed, n_startup_trials=RANDOM_SETTINGS
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        while self.seeds_used < seeds:
            asked = [study.ask() for _ in range(min(SETTINGS_PER_BATCH, seeds - self.seeds_used))]
            suggested = [self._suggest(question) for question in asked]
            self._add_seeds(suggested, 1)
            for question, setting in zip(asked, suggested, strict=True):
                study.tell(question, setting.score(self.metric))

    def _suggest(self, question: optuna.Trial) -> Setting:
        values: dict[str, Any] = {}
        for key, axis in self.axes.items():
            if not isinstance(axis, Range):  # Optuna refuses list values, so suggest an index.
                values[key] = axis[question.suggest_categorical(key, range(len(axis)))]
            elif axis.is_whole:
                values[key] = question.suggest_int(
                    key, int(axis.low), int(axis.high), log=axis.is_log
                )
            else:
                value = question.suggest_float(key, axis.low, axis.high, log=axis.is_log)
                values[key] = _rounded(value, axis)

        setting = next((known for known in self.settings if known.values == values), None)
        if setting is None:
            setting = Setting(values)
            self.settings.append(setting)
        return setting

    def _race(self, seeds: int) -> list[Setting]:
        """Rank by successive halving: each round gives the leaders more seeds, and drops half."""
        leaders = 2
        while (leaders + 1) * _rounds_for(leaders + 1) <= seeds:
            leaders += 1
        ranked = self._best_first(self.settings)
        leaders = min(leaders, sum(not setting.has_failed for setting in ranked))

        while leaders > 1:
            each = seeds // _rounds_for(leaders) // leaders
            if each:
                self._add_seeds(ranked[:leaders], each)
                seeds -= each * leaders
                ranked[:leaders] = self._best_first(ranked[:leaders])
            leaders = math.ceil(leaders / 2)
        return sorted(ranked, key=lambda setting: setting.has_failed)

    def _add_seeds(self, settings: list[Setting], each: int) -> None:
        """Train each setting on unused seeds, so that settings do not share one seed's luck."""
        recipes = []
        for setting in settings:
            first = self.base.train.seed + self.base.train.seeds + self.seeds_used
            recipes.append(self._recipe(setting, first, each))
            self.seeds_used += each
        for setting, trial in zip(settings, self.train(recipes), strict=True):
            setting.trials.append(trial)

    def _recipe(self, setting: Setting, seed: int, seeds: int) -> Recipe:
        return with_values(self.base, setting.values | {"train.seed": seed, "train.seeds": seeds})

    def _best_first(self, settings: list[Setting]) -> list[Setting]:
        return sorted(settings, key=lambda setting: -round(setting.score(self.metric), 12))


def _rounds_for(leaders: int) -> int:
    return math.ceil(math.log2(leaders))


def _rounded(value: float, axis: Range) -> float:
    """Round to three significant digits, or to more in a narrow range."""
    digits = 3 + max(0, math.floor(math.log10(abs(value) / (axis.high - axis.low) or 1)))
    return float(np.clip(float(f"{value:.{digits}g}"), axis.low, axis.high))
