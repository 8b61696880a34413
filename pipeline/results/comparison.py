"""A base and a candidate, the verdict on them, and what changed between them."""

from dataclasses import dataclass
from typing import Any

from pipeline import params, project
from pipeline.files import Array
from pipeline.results import matching
from pipeline.results.matching import DataChange
from pipeline.results.result import Result
from pipeline.training.machine import LIBRARIES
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
    """In each pair, the base comes first and the candidate second."""

    names: tuple[str, str]
    classes: list[str]
    judgement: Judgement
    sources: list[str]  # the name of each judged example
    # Predictions from elsewhere have none of these.
    results: tuple[Result, Result] | None = None
    split: str | None = None
    rows: Array | None = None  # where the judged examples are in the candidate's split
    data_change: DataChange | None = None
    # Only the HTML report shows these.
    commits: tuple[str, str] | None = None
    pictures: Array | None = None  # of the judged examples, if the workspace has them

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
            code=_changed_code(old.code, new.code),
            data=old.data.digest != new.data.digest,
            libraries=libraries,
            machine=machine,
        )


@dataclass(frozen=True)
class Promotion:
    """The decision on whether a candidate replaces the champion."""

    run_name: str
    model_name: str
    is_forced: bool
    replaced: str | None = None  # the previous champion's version
    comparison: Comparison | None = None  # None if there is no champion to compare with
    version: str | None = None  # None if the champion stays

    @property
    def is_allowed(self) -> bool:
        if self.is_forced or self.comparison is None:
            return True
        return self.comparison.judgement.may_replace_base


def _changed_code(old: dict[str, str], new: dict[str, str]) -> list[str]:
    """Return the files that were edited, and the model's files that only the candidate uses."""
    added = [path for path in new if path not in old and path.startswith(f"{project.MODELS}/")]
    return sorted(added + [path for path in new if old.get(path, new[path]) != new[path]])


def of_results(
    names: tuple[str, str],
    results: tuple[Result, Result],
    metric: Metric,
    split: str = "test",
    margin: float = MARGIN,
) -> Comparison:
    matched = matching.match(names, *results, split)
    base, candidate = matched.base, matched.candidate
    same_weights = results[0].weights == results[1].weights
    same_models = same_weights and bool((base.predicted == candidate.predicted).all())
    # Equal seeds start from the same random numbers, so they share some of their luck.
    judgement = judge(base, candidate, metric, margin, paired=True, same_models=same_models)
    sources = _name_examples(results, split, matched.rows)
    return Comparison(
        names, matched.classes, judgement, sources, results, split, matched.rows, matched.change
    )


def _name_examples(results: tuple[Result, Result], split: str, rows: Array) -> list[str]:
    """Take the names from either side. If one side has none, both have the same examples."""
    for result in reversed(results):
        if result.lists_examples:
            sources = result.sources(split)
            return [sources[row] for row in rows]
    return [f"example {row}" for row in rows]
