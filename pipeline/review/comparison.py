"""Everything that is known about two results, side by side."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline import params, provenance
from pipeline.console import Problem
from pipeline.files import Array
from pipeline.results import Answers, Result
from pipeline.review import statistics
from pipeline.review.references import Reference
from pipeline.review.statistics import Estimate, Side


@dataclass(frozen=True)
class Entrant:
    name: str
    result: Result
    answers: Answers

    @property
    def side(self) -> Side:
        return Side(self.answers.seeds, self.answers.correct)

    @property
    def accuracies(self) -> Array:
        accuracies: Array = self.answers.correct.mean(axis=1)
        return accuracies

    @property
    def spread(self) -> float | None:
        return float(self.accuracies.std(ddof=1)) if len(self.accuracies) > 1 else None


@dataclass(frozen=True)
class Comparison:
    base: Entrant
    candidate: Entrant
    split: str
    margin: float
    estimate: Estimate
    fixed: Array  # example numbers, the clearest first
    broken: Array
    moved: dict[str, Estimate]  # by class name

    @property
    def verdict(self) -> str:
        return self.estimate.verdict(self.margin)

    @property
    def seeds_needed(self) -> int | None:
        unsettled = self.verdict == "inconclusive" and self.estimate.seeds > 1
        return self.estimate.seeds_to_settle(self.margin) if unsettled else None

    @property
    def changed(self) -> dict[str, Any]:
        old, new = self.base.result.record, self.candidate.result.record
        environment = params.differences(old.environment, new.environment)
        libraries = {k: v for k, v in environment.items() if k in ("python", *provenance.LIBRARIES)}
        return {
            "params": params.differences(old.params, new.params),
            "code": list(params.differences(old.code, new.code)),
            "data": old.data.digest != new.data.digest,
            "libraries": libraries,
            "machine": {k: v for k, v in environment.items() if k not in libraries},
        }


def compare(
    base: Reference, candidate: Reference, split: str = "test", margin: float = statistics.MARGIN
) -> Comparison:
    base.require_current()
    candidate.require_current()
    old, new = base.result.record, candidate.result.record
    if old.data.splits[split] != new.data.splits[split]:
        sets = (f"{r.data.splits[split].count:,} of {r.data.name}" for r in (old, new))
        raise Problem(
            f"{base.name} and {candidate.name} were scored on different examples "
            f"({' and '.join(sets)}). Give both the same data.source and data.holdout, "
            f"or a fixed {split} split, and run `dvc repro` again."
        )
    first, second = (Entrant(r.name, r.result, r.result.answers(split)) for r in (base, candidate))
    estimate = statistics.estimate(first.side, second.side)
    if old.weights == new.weights and not estimate.difference:
        estimate = replace(estimate, variance=0)  # the same models agree on unseen examples too
    rows = slice(1 if estimate.seeds == 1 else None)
    before, after = (entrant.answers.correct[rows].mean(axis=0) for entrant in (first, second))
    moved = statistics.moved_classes(first.side, second.side, first.answers.labels)
    by_name = {new.data.classes[label]: found for label, found in moved.items()}
    flips = _flipped(before, after), _flipped(after, before)
    return Comparison(first, second, split, margin, estimate, *flips, by_name)


def _flipped(before: Array, after: Array) -> Array:
    """Examples that most seeds got wrong before, and most get right after."""
    examples = np.flatnonzero((before < 0.5) & (after > 0.5))
    return examples[np.argsort((before - after)[examples], kind="stable")]
