"""The difference between two recipes' accuracies, and how far chance could have moved it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from pipeline.files import Array

MARGIN = 0.0025
MOST_SEEDS = 1000  # what `train.seeds` allows


@dataclass(frozen=True)
class Side:
    seeds: list[int]
    correct: Array  # bool (seeds, examples)

    def on(self, examples: Array) -> "Side":
        return Side(self.seeds, self.correct[:, examples])


@dataclass(frozen=True)
class Estimate:
    difference: float  # candidate minus base
    variance: float
    freedom: float  # degrees of freedom of that variance
    lasting: float  # the part of the variance that no number of seeds removes
    seeds: int  # on the side with fewer

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        reach = float(stdtrit(self.freedom, 1 - alpha / 2) * self.variance**0.5)
        return max(-1, self.difference - reach), min(1, self.difference + reach)

    def verdict(self, margin: float = MARGIN) -> str:
        low, high = self.interval()
        if -margin <= low and high <= margin:
            return "equivalent"
        return "better" if low > 0 else "worse" if high < 0 else "inconclusive"

    def seeds_to_settle(self, margin: float = MARGIN) -> int | None:
        """The fewest seeds that would give a verdict, if the difference stayed as it is."""
        for seeds in range(self.seeds + 1, MOST_SEEDS + 1):
            variance = self.lasting + (self.variance - self.lasting) * self.seeds / seeds
            freedom = self.freedom * (seeds - 1) / max(1, self.seeds - 1)
            if (
                Estimate(self.difference, variance, freedom, 0, seeds).verdict(margin)
                != "inconclusive"
            ):
                return seeds
        return None


def estimate(base: Side, candidate: Side) -> Estimate:
    """Add the variance over examples to that over seeds, with Welch-Satterthwaite's freedom.

    If a side has one seed, its noise is unknown, so only the two kept models are compared.
    """
    seeds, count = min(len(base.seeds), len(candidate.seeds)), base.correct.shape[1]
    if seeds == 1:
        base, candidate = (Side(side.seeds[:1], side.correct[:1]) for side in (base, candidate))
    gains = candidate.correct.mean(axis=0) - base.correct.mean(axis=0)
    # Half an example each way keeps a small test set with no disagreement from looking certain.
    floor = 1 / count**2
    over_examples = floor + (float(gains.var(ddof=1)) / count if count > 1 else 1)
    terms = [(over_examples, max(1, count - 1))]
    lasting = over_examples
    if seeds > 1:
        accuracies = (
            Side(s.seeds, s.correct.mean(axis=1, keepdims=True)) for s in (base, candidate)
        )
        terms += _over_seeds(*accuracies)
        # Each example's gain carries seed noise too, and that part shrinks with more seeds.
        noise = sum(variance for variance, _ in _over_seeds(base, candidate)) / count
        lasting = max(floor, over_examples - noise)
    variance = sum(term for term, _ in terms)
    freedom = variance**2 / sum(term**2 / degrees for term, degrees in terms)
    return Estimate(float(gains.mean()), variance, freedom, lasting, seeds)


def shared_seeds(base: Side, candidate: Side) -> list[int]:
    """The seeds that are paired. One alone gives no variance, so it counts as none."""
    shared = sorted(set(base.seeds) & set(candidate.seeds))
    return shared if len(shared) > 1 else []


def _over_seeds(base: Side, candidate: Side) -> list[tuple[float, int]]:
    """(variance, freedom) terms of the difference of seed means, averaged over the columns."""
    terms, shared = [], shared_seeds(base, candidate)
    if shared:
        ours, theirs = (
            side.correct[[side.seeds.index(seed) for seed in shared]] / len(side.seeds)
            for side in (base, candidate)
        )
        terms.append(
            (len(shared) * float((theirs - ours).var(axis=0, ddof=1).mean()), len(shared) - 1)
        )
    for side in (base, candidate):
        total, spread = len(side.seeds), float(side.correct.var(axis=0, ddof=1).mean())
        terms.append(((total - len(shared)) * spread / total**2, total - 1))
    return terms


def moved_classes(base: Side, candidate: Side, labels: Array) -> dict[int, Estimate]:
    """Classes whose recall changed, with the 5% of false alarms shared among them all."""
    classes, moved = np.unique(labels).tolist(), {}
    for label in classes:
        found = estimate(base.on(labels == label), candidate.on(labels == label))
        low, high = found.interval(0.05 / len(classes))
        if low > 0 or high < 0:
            moved[label] = found
    return moved
