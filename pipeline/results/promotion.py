"""Decide whether a candidate replaces the champion."""

from dataclasses import dataclass

from pipeline.results.comparison import Comparison


@dataclass(frozen=True)
class Promotion:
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
