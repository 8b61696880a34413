"""Estimate the difference between two recipes' scores, and how far chance could have moved it.

Chance enters twice: through the seeds that were trained, and through the examples that were
scored. This is a two-way random-effects model, with seeds and examples as the two effects.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from pipeline.verdict.predictions import Metric, Predictions

Array = NDArray[Any]

MIN_SHARE_OF_CLASS_VARIANCE = 0.2


@dataclass(frozen=True)
class Estimate:
    difference: float  # candidate minus base
    seed_variance: float  # More seeds would shrink this.
    example_variance: float  # Only more examples would shrink this.
    degrees_of_freedom: float

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        quantile = float(stdtrit(self.degrees_of_freedom, 1 - alpha / 2))
        half_width = quantile * (self.seed_variance + self.example_variance) ** 0.5
        return max(-1.0, self.difference - half_width), min(1.0, self.difference + half_width)

    def with_more_seeds(self, now: int, then: int) -> "Estimate":
        """Project the estimate from `now` to `then` seeds per side, with the same difference."""
        return replace(
            self,
            seed_variance=self.seed_variance * now / then,
            degrees_of_freedom=self.degrees_of_freedom * (then - 1) / max(1, now - 1),
        )


def estimate(
    base: Predictions, candidate: Predictions, metric: Metric = "accuracy", paired: bool = False
) -> Estimate:
    """Estimate candidate minus base. With `paired`, a seed on both sides counts as a pair."""
    sample = _Sample(base.labels, metric)
    seeds = _Seeds(base.seeds, candidate.seeds, paired)
    old_scores, new_scores = base.scores(metric), candidate.scores(metric)
    seed_terms = seeds.variances(old_scores, new_scores)

    # A few seeds of an unstable recipe can end on equal scores by chance, while their classes
    # swing widely. So the seeds' variance is at least a share of the classes' variances.
    class_terms = seeds.variances(base.class_parts(metric), candidate.class_parts(metric))
    seed_variance = max(_total(seed_terms), MIN_SHARE_OF_CLASS_VARIANCE * _total(class_terms))

    # Which examples a seed happens to get right moves both its score and those examples' gains.
    # The seeds' variance holds that luck already, so it is taken out of the examples' variance.
    gains = candidate.correct.mean(axis=0) - base.correct.mean(axis=0)
    luck_terms = seeds.variances(sample.centred(base.correct), sample.centred(candidate.correct))
    luck = sample.variance_of_mean(sum(variance for variance, _ in luck_terms))
    over_examples = sample.variance_of_mean(sample.centred(gains[None])[0] ** 2)
    example_variance = max(0.0, over_examples - luck) + sample.floor

    # Seeds that agree by chance must not also inflate the degrees of freedom.
    seeds_term = max(seed_variance, luck), welch_satterthwaite(seed_terms)
    examples_term = example_variance, sample.degrees_of_freedom
    return Estimate(
        difference=float(new_scores.mean() - old_scores.mean()),
        seed_variance=seed_variance,
        example_variance=example_variance,
        degrees_of_freedom=welch_satterthwaite([seeds_term, examples_term]),
    )


def variance_of_one_seed(side: Predictions, metric: Metric) -> float:
    """Return the variance over seeds, with the same floor as in `estimate`. One seed gives 0."""
    if len(side.seeds) == 1:
        return 0.0
    of_classes = side.class_parts(metric).var(axis=0, ddof=1).sum()
    return float(max(side.scores(metric).var(ddof=1), MIN_SHARE_OF_CLASS_VARIANCE * of_classes))


def _total(terms: list[tuple[Any, float]]) -> float:
    return float(sum(np.sum(variance) for variance, _ in terms))


def welch_satterthwaite(terms: list[tuple[Any, float]]) -> float:
    """Return the degrees of freedom of a sum of (variance, degrees of freedom) terms."""
    total = _total(terms)
    if not total:
        return min((degrees for _, degrees in terms), default=1)
    return float(total**2 / sum(variance**2 / degrees for variance, degrees in terms))


def paired_seeds(base: list[int], candidate: list[int]) -> list[int]:
    """Return the seeds that both sides have, or none if only one, which gives no variance."""
    shared = sorted(set(base) & set(candidate))
    return shared if len(shared) > 1 else []


class _Seeds:
    """The two sides' seeds, as a source of variance."""

    def __init__(self, base: list[int], candidate: list[int], paired: bool) -> None:
        pairs = paired_seeds(base, candidate) if paired else []
        self._base_rows = [base.index(seed) for seed in pairs]
        self._candidate_rows = [candidate.index(seed) for seed in pairs]

    def variances(self, old: Array, new: Array) -> list[tuple[Any, float]]:
        """Return the variance of mean(new) - mean(old) as (variance, degrees of freedom) terms.

        `old` and `new` have one value, or one row of values, for each seed.
        """
        terms: list[tuple[Any, float]] = []
        pairs = len(self._base_rows)
        if pairs:
            shares = new[self._candidate_rows] / len(new) - old[self._base_rows] / len(old)
            terms.append((pairs * shares.var(axis=0, ddof=1), pairs - 1))
        for values in (old, new):
            count = len(values)
            if count > 1:  # One seed has no variance to measure.
                terms.append(((count - pairs) * values.var(axis=0, ddof=1) / count**2, count - 1))
        return terms


class _Sample:
    """The scored examples, as a source of variance.

    Accuracy is one mean over them all. Balanced accuracy is a mean of one mean for each class.
    """

    def __init__(self, labels: Array, metric: Metric) -> None:
        groups = labels if metric == "balanced_accuracy" else np.zeros_like(labels)
        _, self._groups, self._sizes = np.unique(groups, return_inverse=True, return_counts=True)
        weights = 1 / (len(self._sizes) * self._sizes)
        bessel = self._sizes / np.maximum(1, self._sizes - 1)
        self._factors = (weights**2 * bessel)[self._groups]
        # Add one example's variance, so that a small sample that agrees does not look certain.
        self.floor = float(weights.max() ** 2)
        group_terms = zip(weights**2 * self._sizes, np.maximum(1, self._sizes - 1), strict=True)
        self.degrees_of_freedom = welch_satterthwaite(list(group_terms))

    def centred(self, rows: Array) -> Array:
        """Subtract each group's mean from each row. A group of one is left as it is."""
        sums = np.array([np.bincount(self._groups, weights=row) for row in rows])
        means = np.where(self._sizes > 1, sums / self._sizes, 0)
        return np.asarray(rows - means[:, self._groups])

    def variance_of_mean(self, squares: Array | float) -> float:
        """Return the variance of the score, given each example's squared deviation."""
        return float(np.sum(self._factors * squares))
