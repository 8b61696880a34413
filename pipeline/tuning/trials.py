"""The outcomes that a sweep ranks, and the score that a search maximises."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline.files import Array
from pipeline.verdict.predictions import Metric, Predictions


@dataclass(frozen=True)
class Trial:
    """One trained recipe. It holds only what a ranking needs, so that long sweeps stay small."""

    run_id: str
    name: str
    params: dict[str, Any]
    validation: Predictions | None  # None if the training diverged
    standing: str = ""  # best, tied or failed


@dataclass(frozen=True)
class Setting:
    """Values that a search tried. Each round that gave them more seeds added a trial."""

    values: dict[str, Any]
    trials: list[Trial] = field(default_factory=list)

    @property
    def has_failed(self) -> bool:
        return any(trial.validation is None for trial in self.trials)

    def scores(self, metric: Metric) -> Array:
        """Return each seed's validation score. A setting that ever diverged scores 0."""
        if self.has_failed:
            return np.zeros(1)
        return np.concatenate([t.validation.scores(metric) for t in self.trials if t.validation])

    def score(self, metric: Metric) -> float:
        return float(self.scores(metric).mean())
