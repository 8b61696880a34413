"""The difference between two recipes' accuracies, and how far chance could have moved it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from pipeline.verdict.predictions import Predictions

MARGIN = 0.0025
MAX_SEEDS = 1000  # what `train.seeds` allows


@dataclass(frozen=True)
class Estimate:
    difference: float  # candidate minus base
    variance: float
    degrees_of_freedom: float
    example_variance: float  # the part of the variance that no number of seeds removes
    seeds: int  # on the side with fewer

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        quantile = float(stdtrit(self.degrees_of_freedom, 1 - alpha / 2))
        half_width = quantile * self.variance**0.5
        return max(-1, self.difference - half_width), min(1, self.difference + half_width)

    def verdict(self, margin: float = MARGIN) -> str:
        low, high = self.interval()
        if -margin <= low and high <= margin:
            return "equivalent"
        if low > 0:
            return "better"
        if high < 0:
            return "worse"
        return "inconclusive"

    def seeds_to_settle(self, margin: float = MARGIN) -> int | None:
        """The fewest seeds that would give a verdict, if the difference stayed as it is."""
        seed_variance = self.variance - self.example_variance
        for seeds in range(self.seeds + 1, MAX_SEEDS + 1):
            with_more_seeds = replace(
                self,
                variance=self.example_variance + seed_variance * self.seeds / seeds,
                degrees_of_freedom=self.degrees_of_freedom * (seeds - 1) / max(1, self.seeds - 1),
            )
            if with_more_seeds.verdict(margin) != "inconclusive":
                return seeds
        return None


def estimate(base: Predictions, candidate: Predictions) -> Estimate:
    """Add the variance over examples to that over seeds, as Welch and Satterthwaite do.

    If a side has one seed, its noise is unknown, so only the two kept models are compared.
    """
    seeds = min(len(base.seeds), len(candidate.seeds))
    count = len(base.labels)
    if seeds == 1:
        base, candidate = base.of_kept_model(), candidate.of_kept_model()
    gains = candidate.correct.mean(axis=0) - base.correct.mean(axis=0)

    # Half an example each way keeps a small test set with no disagreement from looking certain.
    floor = 1 / count**2
    over_examples = floor + (float(gains.var(ddof=1)) / count if count > 1 else 1)
    terms = [(over_examples, max(1, count - 1))]
    example_variance = over_examples
    if seeds > 1:
        terms += _seed_terms(base, candidate, base.accuracies, candidate.accuracies)
        # Each example's gain carries seed noise too, and that part shrinks with more seeds.
        by_example = _seed_terms(base, candidate, base.correct, candidate.correct)
        seed_noise = sum(variance for variance, _ in by_example) / count
        example_variance = max(floor, over_examples - seed_noise)

    variance = sum(term for term, _ in terms)
    degrees_of_freedom = variance**2 / sum(term**2 / degrees for term, degrees in terms)
    return Estimate(float(gains.mean()), variance, degrees_of_freedom, example_variance, seeds)


def paired_seeds(base: Predictions, candidate: Predictions) -> list[int]:
    """The seeds that both sides have. One alone gives no variance, so it counts as none."""
    shared = sorted(set(base.seeds) & set(candidate.seeds))
    return shared if len(shared) > 1 else []


def _seed_terms(
    base: Predictions, candidate: Predictions, old: NDArray[Any], new: NDArray[Any]
) -> list[tuple[float, int]]:
    """What seeds add to the variance of mean(new) - mean(old), with degrees of freedom.

    `old` and `new` hold one score, or one row of scores, for each seed.
    """
    paired = paired_seeds(base, candidate)
    terms = []
    if paired:
        old_paired = old[[base.seeds.index(seed) for seed in paired]] / len(old)
        new_paired = new[[candidate.seeds.index(seed) for seed in paired]] / len(new)
        spread = float((new_paired - old_paired).var(axis=0, ddof=1).mean())
        terms.append((len(paired) * spread, len(paired) - 1))
    for scores in (old, new):
        spread = float(scores.var(axis=0, ddof=1).mean())
        terms.append(((len(scores) - len(paired)) * spread / len(scores) ** 2, len(scores) - 1))
    return terms


def moved_classes(base: Predictions, candidate: Predictions) -> dict[int, Estimate]:
    """Classes whose recall changed, with the 5% of false alarms shared among them all."""
    labels = np.unique(base.labels).tolist()
    moved = {}
    for label in labels:
        change = estimate(base.of_class(label), candidate.of_class(label))
        low, high = change.interval(0.05 / len(labels))
        if low > 0 or high < 0:
            moved[label] = change
    return moved
