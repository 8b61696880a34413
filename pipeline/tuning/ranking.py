"""Rank a sweep's trials by validation score, and mark those that are tied with the best."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pipeline.files import Array
from pipeline.verdict import gate, interval
from pipeline.verdict.judgement import MARGIN
from pipeline.verdict.predictions import Metric, Predictions


@dataclass(frozen=True)
class Trial:
    """One trained recipe. It holds only what a ranking needs, so that long sweeps stay small."""

    run_id: str
    name: str
    params: dict[str, Any]
    validation: Predictions | None  # None if the training diverged
    standing: str = ""  # best, tied or failed


@dataclass(frozen=True)
class Setting:
    """Values that a search tried. Each round that gave them more seeds added a trial."""

    values: dict[str, Any]
    trials: list[Trial] = field(default_factory=list)

    @property
    def has_failed(self) -> bool:
        return any(trial.validation is None for trial in self.trials)

    def scores(self, metric: Metric) -> Array:
        """Return each seed's validation score. A setting that ever diverged scores 0."""
        if self.has_failed:
            return np.zeros(1)
        return np.concatenate([t.validation.scores(metric) for t in self.trials if t.validation])

    def score(self, metric: Metric) -> float:
        return float(self.scores(metric).mean())


def rank(trials: list[Trial], metric: Metric) -> list[Trial]:
    def score(trial: Trial) -> float:
        # Round the score, so that the order of summation cannot break a tie.
        return round(trial.validation.scores(metric).mean(), 12) if trial.validation else -1

    ranked = sorted(trials, key=score, reverse=True)
    best = ranked[0].validation
    alpha = 0.05 / max(1, len(ranked) - 1)  # Correct for comparing many trials with the best.

    def standing(trial: Trial) -> str:
        if trial.validation is None or best is None:
            return "failed"
        if trial is ranked[0]:
            return "best"
        # With few or erratic seeds the interval is very wide, so apply the gate too.
        if gate.mean_dropped(best, trial.validation, metric, MARGIN):
            return ""
        if min(len(best.seeds), len(trial.validation.seeds)) < gate.MIN_SEEDS:
            return "tied"
        _, high = interval.estimate(best, trial.validation, metric, paired=True).interval(alpha)
        return "tied" if high >= 0 else ""

    return [replace(trial, standing=standing(trial)) for trial in ranked]


def by_run(ranked: list[Trial], searched: list[Setting]) -> dict[str, str]:
    """Return each run's rank and standing by its id, as text that sorts in the table's order."""
    places = [(place, trial, trial.standing) for place, trial in enumerate(ranked, 1)]
    if searched:  # `ranked` is then the winner on fresh seeds. A setting's runs share its rank.
        places = [(1, ranked[0], "best" if ranked[0].validation else "failed")]
        for place, setting in enumerate(searched, 1):
            standing = "in the race" if place == 1 else ""
            if setting.has_failed:
                standing = "failed"
            places += [(place, trial, standing) for trial in setting.trials]
    digits = len(str(places[-1][0]))
    return {
        trial.run_id: f"{place:0{digits}} {standing}".strip()
        for place, trial, standing in reversed(places)
    }
