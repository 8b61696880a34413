"""Rank a sweep's trials on validation, and mark those that cannot be told from the best."""

from dataclasses import replace

from pipeline.report.rankings import Trial
from pipeline.verdict import interval


def rank(trials: list[Trial]) -> list[Trial]:
    ranked = sorted(trials, key=_score, reverse=True)
    best = ranked[0].validation
    alpha = 0.05 / max(1, len(ranked) - 1)  # the best of many is partly the luckiest

    def standing(trial: Trial) -> str:
        if trial.validation is None or best is None:
            return "failed"
        if trial is ranked[0]:
            return "best"
        _, high = interval.estimate(best, trial.validation).interval(alpha)
        return "tied" if high >= 0 else ""

    return [replace(trial, standing=standing(trial)) for trial in ranked]


def _score(trial: Trial) -> float:
    if trial.validation is None:
        return -1
    return float(trial.validation.correct.mean())
