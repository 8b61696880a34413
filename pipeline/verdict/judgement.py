"""Judge a candidate's predictions against a base's: the verdict, the gate, and what moved."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.verdict import gate, interval
from pipeline.verdict.gate import MIN_SEEDS, Failure
from pipeline.verdict.interval import Array, Estimate
from pipeline.verdict.predictions import METRICS, Metric, Predictions

MARGIN = 0.0025
MAX_SEEDS = 1000  # what `train.seeds` allows


@dataclass(frozen=True)
class Judgement:
    base: Predictions
    candidate: Predictions
    metric: Metric
    margin: float
    paired: bool  # whether any seeds were paired
    estimates: dict[Metric, Estimate]
    verdict: str  # better, worse, equivalent or inconclusive
    failures: list[Failure]  # of the gate

    @property
    def estimate(self) -> Estimate:
        return self.estimates[self.metric]

    @property
    def passes(self) -> bool:
        return not self.failures

    @property
    def may_replace_base(self) -> bool:
        """Passing is not enough for a champion: one small unproven drop would follow another."""
        return self.passes and (self.verdict == "equivalent" or self.estimate.difference >= 0)

    @property
    def seeds(self) -> int:
        """On the side with fewer."""
        return min(len(self.base.seeds), len(self.candidate.seeds))

    def seeds_to_settle(self) -> int | None:
        """The fewest seeds a side that would give a verdict, if the difference stayed as it is."""
        if self.verdict != "inconclusive" or self.seeds < MIN_SEEDS:
            return None
        if gate.collapsed_seeds(self.candidate, self.metric):
            return None
        for seeds in range(self.seeds + 1, MAX_SEEDS + 1):
            low, high = self.estimate.with_more_seeds(self.seeds, seeds).interval()
            if read_interval(low, high, self.margin) != "inconclusive":
                return seeds
        return None

    def fixed_and_broken(self) -> tuple[Array, Array]:
        """The examples that most seeds turned right, and wrong. The clearest come first."""
        before, after = self.base.correct.mean(axis=0), self.candidate.correct.mean(axis=0)
        clearest_first = np.argsort(-np.abs(after - before), kind="stable")
        is_fixed = (before < 0.5) & (after > 0.5)
        is_broken = (before > 0.5) & (after < 0.5)
        return clearest_first[is_fixed[clearest_first]], clearest_first[is_broken[clearest_first]]

    def still_wrong(self) -> Array:
        """The examples that most seeds of both sides get wrong. The clearest come first."""
        before, after = self.base.correct.mean(axis=0), self.candidate.correct.mean(axis=0)
        clearest_first = np.argsort(before + after, kind="stable")
        is_wrong = (before < 0.5) & (after < 0.5)
        return np.asarray(clearest_first[is_wrong[clearest_first]])

    @cached_property
    def moved_classes(self) -> dict[int, float]:
        """The change in each recall that moved, with the 5% of false alarms shared among all."""
        if self.seeds < MIN_SEEDS:
            return {}
        labels = np.unique(self.base.labels).tolist()
        moved = {}
        for label in labels:
            old, new = self.base.of_class(label), self.candidate.of_class(label)
            change = interval.estimate(old, new, paired=self.paired)
            low, high = change.interval(0.05 / len(labels))
            if low > 0 or high < 0:
                moved[label] = change.difference
        return moved


def judge(
    base: Predictions,
    candidate: Predictions,
    metric: Metric = "accuracy",
    margin: float = MARGIN,
    paired: bool = False,
    same_models: bool = False,
) -> Judgement:
    """`same_models` says that both sides have the same weights, and so agree on any example."""
    paired = paired and bool(interval.paired_seeds(base.seeds, candidate.seeds))
    estimates = {name: interval.estimate(base, candidate, name, paired) for name in METRICS}
    if same_models:
        for name in METRICS:
            estimates[name] = replace(estimates[name], seed_variance=0, example_variance=0)
        return Judgement(base, candidate, metric, margin, paired, estimates, "equivalent", [])

    verdict = read_interval(*estimates[metric].interval(), margin)
    has_few_seeds = min(len(base.seeds), len(candidate.seeds)) < MIN_SEEDS
    if has_few_seeds or (verdict != "worse" and gate.collapsed_seeds(candidate, metric)):
        verdict = "inconclusive"
    failures = gate.failures(base, candidate, metric, margin, is_worse=verdict == "worse")
    return Judgement(base, candidate, metric, margin, paired, estimates, verdict, failures)


def read_interval(low: float, high: float, margin: float) -> str:
    if -margin <= low and high <= margin:
        return "equivalent"
    if low > 0:
        return "better"
    if high < 0:
        return "worse"
    return "inconclusive"
