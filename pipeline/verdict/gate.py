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

MIN_SEEDS = 3  # Fewer seeds cannot estimate their own noise.
# These levels are two-sided. They are low because seeds have heavier tails than a normal curve.
MEAN_ALPHA = 0.01
KEPT_MODEL_ALPHA = 0.005
CLASS_ALPHA = 0.005  # shared among the classes
EXTRA_DEGREES_OF_FREEDOM = 3  # The classes' variances add information about the seeds' variance.
ASSUMED_NOISE = 0.05  # the SD over seeds, as a share of the error rate, where it is unknown
COLLAPSE_GAP = 0.25  # A collapsed seed scores this far below the best seed.
COLLAPSE_SHARE = 0.75  # of the best seed's lead over guessing; used if that is a smaller gap
COLLAPSE_ERRORS = 4  # standard errors
LOST_SHARE = 0.1  # A class is lost if at most this share of the base's right answers remains.
MIN_LOST_EXAMPLES = 2


@dataclass(frozen=True)
class Failure:
    """A reason why the gate fails, with the base's and the candidate's score or recall."""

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
            return True  # The noise of a stable base cannot explain a collapse.
    return change.interval(MEAN_ALPHA)[1] < 0


def collapsed_seeds(side: Predictions, metric: Metric) -> list[int]:
    """Return the seeds that are far below the side's best, beyond the examples' sampling noise."""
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
    """Test the kept model against the lower of the base's kept model and the base's mean."""
    old = base.scores(metric)
    difference = float(candidate.scores(metric)[0] - min(old[0], old.mean()))
    if difference >= -margin:
        return False
    change = replace(_with_base_noise(base, candidate, metric, seeds=1), difference=difference)
    return change.interval(alpha)[1] < 0


def _with_base_noise(
    base: Predictions, candidate: Predictions, metric: Metric, seeds: int
) -> Estimate:
    """Estimate the change as if the candidate had this many seeds, with the base's noise."""
    collapsed = collapsed_seeds(base, metric)
    stable = base.of_seeds([seed for seed in base.seeds if seed not in collapsed])
    variance = interval.variance_of_one_seed(stable, metric)
    degrees_of_freedom: float = len(stable.seeds) - 1 + EXTRA_DEGREES_OF_FREEDOM
    if len(stable.seeds) < MIN_SEEDS:
        error_rate = 1 - stable.scores(metric).mean()
        variance = max(variance, (ASSUMED_NOISE * error_rate) ** 2)
        degrees_of_freedom = math.inf

    change = interval.estimate(base, candidate, metric)
    seed_variance = variance * (1 / len(base.seeds) + 1 / seeds)
    terms = [(seed_variance, degrees_of_freedom), (change.example_variance, len(base.labels))]
    return replace(
        change, seed_variance=seed_variance, degrees_of_freedom=interval.welch_satterthwaite(terms)
    )


def _lost_classes(base: Predictions, candidate: Predictions) -> list[Failure]:
    """Find classes that every base seed recognised, and that the candidate has nearly lost."""
    sizes = np.bincount(base.labels)
    classes = np.count_nonzero(sizes)
    # With many small classes, some class will lose a few examples by chance alone.
    enough = max(MIN_LOST_EXAMPLES, min(math.log2(classes), 0.02 * len(base.labels)))
    old, new = base.hits(), candidate.hits()
    was_recognised = (old.min(axis=0) > 0) & (old.mean(axis=0) >= enough)

    lost = []
    for label in np.flatnonzero(was_recognised).tolist():
        before, after = old[:, label] / sizes[label], new[:, label] / sizes[label]
        if after.mean() <= LOST_SHARE * before.mean() and after.max() < before.min():
            lost.append(Failure("class", before.mean(), after.mean(), label))
        elif after[0] == 0:
            # One model's recall is noisy, so the drop must exceed the base's own noise.
            old_class, new_class = base.of_class(label), candidate.of_class(label)
            if _kept_model_dropped(old_class, new_class, "accuracy", 0, CLASS_ALPHA / classes):
                lost.append(Failure("class_in_kept_model", before[0], after[0], label))
    return lost
