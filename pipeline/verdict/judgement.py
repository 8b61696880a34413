"""Judge a candidate's predictions against a base's: the verdict, the gate, and what moved."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.verdict import gate, interval
from pipeline.verdict.gate import MIN_SEEDS, Failure
from pipeline.verdict.interval import Array, Estimate
from pipeline.verdict.predictions import METRICS, Metric, Predictions

MARGIN = 0.0025
MAX_SEEDS = 1000  # the most that `train.seeds` allows


@dataclass(frozen=True)
class Judgement:
    base: Predictions
    candidate: Predictions
    metric: Metric
    margin: float
    paired: bool  # whether any seeds were paired
    estimates: dict[Metric, Estimate]
    verdict: str  # better, worse, equivalent or inconclusive
    failures: list[Failure]  # the reasons why the gate fails

    @property
    def estimate(self) -> Estimate:
        return self.estimates[self.metric]

    @property
    def passes(self) -> bool:
        return not self.failures

    @property
    def may_replace_base(self) -> bool:
        """Require more than a pass of a new champion, or small unproven drops would add up."""
        return self.passes and (self.verdict == "equivalent" or self.estimate.difference >= 0)

    @property
    def seeds(self) -> int:
        """Return the number of seeds on the side that has fewer."""
        return min(len(self.base.seeds), len(self.candidate.seeds))

    def seeds_to_settle(self) -> int | None:
        """Return the fewest seeds per side that would give a verdict on the same difference."""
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
        """Return the examples that most seeds fixed, and those they broke, clearest first."""
        before, after = self.base.correct.mean(axis=0), self.candidate.correct.mean(axis=0)
        clearest_first = np.argsort(-np.abs(after - before), kind="stable")
        is_fixed = (before < 0.5) & (after > 0.5)
        is_broken = (before > 0.5) & (after < 0.5)
        return clearest_first[is_fixed[clearest_first]], clearest_first[is_broken[clearest_first]]

    def still_wrong(self) -> Array:
        """Return the examples that most seeds of both sides get wrong, clearest first."""
        before, after = self.base.correct.mean(axis=0), self.candidate.correct.mean(axis=0)
        clearest_first = np.argsort(before + after, kind="stable")
        is_wrong = (before < 0.5) & (after < 0.5)
        return np.asarray(clearest_first[is_wrong[clearest_first]])

    @cached_property
    def moved_classes(self) -> dict[int, float]:
        """Return each significant change in a class's recall, at 5% shared among the classes."""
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
    """Return the verdict and the gate. `same_models` means that both sides have equal weights."""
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
