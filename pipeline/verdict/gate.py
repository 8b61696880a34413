"""The one rule by which a candidate passes or fails, for `compare`, `promote` and sweeps.

The interval widens with the candidate's own noise, so an erratic candidate would never be
"worse". The checks here therefore allow only for the base's noise and for the sample of examples.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pipeline.verdict import interval
from pipeline.verdict.interval import Estimate
from pipeline.verdict.predictions import Metric, Predictions

MIN_SEEDS = 3  # fewer say too little about their own noise
# Each is two-sided. They are low because a bad seed strays further than a normal curve allows.
MEAN_ALPHA = 0.01
KEPT_MODEL_ALPHA = 0.005
CLASS_ALPHA = 0.005  # shared among the classes
EXTRA_DEGREES_OF_FREEDOM = 3  # for what the classes' variances tell of the seeds' variance
ASSUMED_NOISE = 0.05  # the SD over seeds, as a share of the error rate, where it is unknown
COLLAPSE_GAP = 0.25  # below the best seed
COLLAPSE_SHARE = 0.75  # of the best seed's lead over guessing, where that is less
COLLAPSE_ERRORS = 4  # standard errors
LOST_SHARE = 0.1  # of the base's right answers in a class, or fewer
MIN_LOST_EXAMPLES = 2


@dataclass(frozen=True)
class Failure:
    """Why the gate fails, with the base's and the candidate's score or recall."""

    kind: Literal["worse", "mean", "kept_model", "class", "class_in_kept_model"]
    before: float
    after: float
    label: int | None = None


def failures(
    base: Predictions, candidate: Predictions, metric: Metric, margin: float, is_worse: bool
) -> list[Failure]:
    old, new = base.scores(metric), candidate.scores(metric)
    reasons = []
    if is_worse:
        reasons.append(Failure("worse", old.mean(), new.mean()))
    elif mean_dropped(base, candidate, metric, margin):
        reasons.append(Failure("mean", old.mean(), new.mean()))
    if _kept_model_dropped(base, candidate, metric, margin, KEPT_MODEL_ALPHA):
        reasons.append(Failure("kept_model", old[0], new[0]))
    return reasons + _lost_classes(base, candidate)


def mean_dropped(base: Predictions, candidate: Predictions, metric: Metric, margin: float) -> bool:
    change = _with_base_noise(base, candidate, metric, len(candidate.seeds))
    if change.difference >= -margin:
        return False
    if collapsed_seeds(candidate, metric) and not collapsed_seeds(base, metric):
        limit = _collapse_limit(float(base.scores(metric).mean()), base)
        if candidate.scores(metric).min() < limit:
            return True  # no noise of a steady base explains that
    return change.interval(MEAN_ALPHA)[1] < 0


def collapsed_seeds(side: Predictions, metric: Metric) -> list[int]:
    """Seeds that are far below the side's best, and not by the chance of the examples."""
    scores = side.scores(metric)
    best = side.of_seeds([side.seeds[scores.argmax()]])
    limit = _collapse_limit(float(scores.max()), side)
    collapsed = []
    for seed, score in zip(side.seeds, scores, strict=True):
        if score < limit:
            gap = interval.estimate(best, side.of_seeds([seed]), metric)
            if -gap.difference > COLLAPSE_ERRORS * gap.example_variance**0.5:
                collapsed.append(seed)
    return collapsed


def _collapse_limit(healthy_score: float, side: Predictions) -> float:
    guessing = 1 / len(np.unique(side.labels))
    return healthy_score - min(COLLAPSE_GAP, COLLAPSE_SHARE * abs(healthy_score - guessing))


def _kept_model_dropped(
    base: Predictions, candidate: Predictions, metric: Metric, margin: float, alpha: float
) -> bool:
    """Against the lower of the base's kept model and its mean, so that neither's luck counts."""
    old = base.scores(metric)
    difference = float(candidate.scores(metric)[0] - min(old[0], old.mean()))
    if difference >= -margin:
        return False
    change = replace(_with_base_noise(base, candidate, metric, seeds=1), difference=difference)
    return change.interval(alpha)[1] < 0


def _with_base_noise(
    base: Predictions, candidate: Predictions, metric: Metric, seeds: int
) -> Estimate:
    """The estimate for this many seeds of the candidate, were they as steady as the base's."""
    collapsed = collapsed_seeds(base, metric)
    steady = base.of_seeds([seed for seed in base.seeds if seed not in collapsed])
    variance = interval.variance_of_one_seed(steady, metric)
    degrees_of_freedom: float = len(steady.seeds) - 1 + EXTRA_DEGREES_OF_FREEDOM
    if len(steady.seeds) < MIN_SEEDS:
        error_rate = 1 - steady.scores(metric).mean()
        variance = max(variance, (ASSUMED_NOISE * error_rate) ** 2)
        degrees_of_freedom = math.inf

    change = interval.estimate(base, candidate, metric)
    seed_variance = variance * (1 / len(base.seeds) + 1 / seeds)
    terms = [(seed_variance, degrees_of_freedom), (change.example_variance, len(base.labels))]
    return replace(
        change, seed_variance=seed_variance, degrees_of_freedom=interval.welch_satterthwaite(terms)
    )


def _lost_classes(base: Predictions, candidate: Predictions) -> list[Failure]:
    """Classes that every seed of the base got, and of which the candidate keeps a tenth or less."""
    sizes = np.bincount(base.labels)
    classes = np.count_nonzero(sizes)
    # Among many small classes, a few examples change hands in some class by chance alone.
    enough = max(MIN_LOST_EXAMPLES, min(math.log2(classes), 0.02 * len(base.labels)))
    old, new = base.hits(), candidate.hits()
    was_got = (old.min(axis=0) > 0) & (old.mean(axis=0) >= enough)

    lost = []
    for label in np.flatnonzero(was_got).tolist():
        before, after = old[:, label] / sizes[label], new[:, label] / sizes[label]
        if after.mean() <= LOST_SHARE * before.mean() and after.max() < before.min():
            lost.append(Failure("class", before.mean(), after.mean(), label))
        elif after[0] == 0:
            # One model's recall is noisy, so the base's own noise must not explain it.
            old_class, new_class = base.of_class(label), candidate.of_class(label)
            if _kept_model_dropped(old_class, new_class, "accuracy", 0, CLASS_ALPHA / classes):
                lost.append(Failure("class_in_kept_model", before[0], after[0], label))
    return lost
