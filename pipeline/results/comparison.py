"""Two sides by name, the judgement of them and, for two results, what changed between them."""

from dataclasses import dataclass
from typing import Any

from pipeline import params
from pipeline.errors import Problem
from pipeline.results.result import Result
from pipeline.training.provenance import LIBRARIES
from pipeline.verdict.judgement import MARGIN, Judgement, judge
from pipeline.verdict.predictions import Metric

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
    classes: list[str]
    judgement: Judgement
    # Predictions from elsewhere have neither of these.
    results: tuple[Result, Result] | None = None
    split: str | None = None

    @property
    def changes(self) -> Changes | None:
        if self.results is None:
            return None
        old, new = (result.provenance for result in self.results)
        libraries, machine = {}, {}
        for key, pair in params.differences(old.environment, new.environment).items():
            if key in ("python", *LIBRARIES):
                libraries[key] = pair
            else:
                machine[key] = pair
        return Changes(
            params=params.differences(*map(params.with_defaults, (old.params, new.params))),
            code=list(params.differences(old.code, new.code)),
            data=old.data.digest != new.data.digest,
            libraries=libraries,
            machine=machine,
        )


def of_results(
    names: tuple[str, str],
    results: tuple[Result, Result],
    metric: Metric,
    split: str = "test",
    margin: float = MARGIN,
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
    same_weights = results[0].weights == results[1].weights
    same_models = same_weights and bool((base.predicted == candidate.predicted).all())
    # Equal seeds see the examples in the same order, so they share some of their luck.
    judgement = judge(base, candidate, metric, margin, paired=True, same_models=same_models)
    return Comparison(names, new_data.classes, judgement, results, split)
