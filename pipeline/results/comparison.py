"""Two results side by side: the verdict, and what changed between them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline import params
from pipeline.errors import Problem
from pipeline.files import Array
from pipeline.results.result import Result
from pipeline.training.provenance import LIBRARIES
from pipeline.verdict import interval
from pipeline.verdict.interval import Estimate
from pipeline.verdict.predictions import Predictions

Differences = dict[str, tuple[Any, Any]]


@dataclass(frozen=True)
class Changes:
    params: Differences
    code: list[str]
    data: bool
    libraries: Differences
    machine: Differences


@dataclass(frozen=True)
class Comparison:
    """Each pair holds the base's, then the candidate's."""

    names: tuple[str, str]
    results: tuple[Result, Result]
    predictions: tuple[Predictions, Predictions]
    split: str
    margin: float
    estimate: Estimate
    fixed: Array  # example numbers, the clearest first
    broken: Array
    moved_classes: dict[str, Estimate]  # by name

    @property
    def verdict(self) -> str:
        return self.estimate.verdict(self.margin)

    @property
    def seeds_needed(self) -> int | None:
        if self.verdict != "inconclusive" or self.estimate.seeds == 1:
            return None
        return self.estimate.seeds_to_settle(self.margin)

    @property
    def changes(self) -> Changes:
        old, new = (result.provenance for result in self.results)
        libraries, machine = {}, {}
        for key, pair in params.differences(old.environment, new.environment).items():
            if key in ("python", *LIBRARIES):
                libraries[key] = pair
            else:
                machine[key] = pair
        return Changes(
            params=params.differences(old.params, new.params),
            code=list(params.differences(old.code, new.code)),
            data=old.data.digest != new.data.digest,
            libraries=libraries,
            machine=machine,
        )


def compare(
    names: tuple[str, str],
    results: tuple[Result, Result],
    split: str = "test",
    margin: float = interval.MARGIN,
) -> Comparison:
    old_data, new_data = (result.provenance.data for result in results)
    if old_data.splits[split] != new_data.splits[split]:
        sizes = [f"{data.splits[split].count:,} of {data.name}" for data in (old_data, new_data)]
        raise Problem(
            f"{' and '.join(names)} were scored on different examples ({' and '.join(sizes)}). "
            f"Give both the same data.source and data.holdout, or a fixed {split} split, "
            "and run `dvc repro` again."
        )

    base, candidate = (result.predictions(split) for result in results)
    estimate = interval.estimate(base, candidate)
    if results[0].weights == results[1].weights and not estimate.difference:
        estimate = replace(estimate, variance=0)  # the same models agree on unseen examples too

    compared_seeds = 1 if estimate.seeds == 1 else None
    before = base.correct[:compared_seeds].mean(axis=0)
    after = candidate.correct[:compared_seeds].mean(axis=0)
    moved = interval.moved_classes(base, candidate)
    return Comparison(
        names=names,
        results=results,
        predictions=(base, candidate),
        split=split,
        margin=margin,
        estimate=estimate,
        fixed=_turned_right(before, after),
        broken=_turned_right(after, before),
        moved_classes={new_data.classes[label]: change for label, change in moved.items()},
    )


def _turned_right(before: Array, after: Array) -> Array:
    """Examples that most seeds got wrong before, and most get right after."""
    examples = np.flatnonzero((before < 0.5) & (after > 0.5))
    return examples[np.argsort((before - after)[examples], kind="stable")]
