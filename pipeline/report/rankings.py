"""The tables of `digitlab runs` and `digitlab sweep`."""

import itertools
from dataclasses import dataclass
from typing import Any

from pipeline.report import tables, wording
from pipeline.verdict.gate import MIN_SEEDS
from pipeline.verdict.predictions import Metric, Predictions


@dataclass(frozen=True)
class RunRow:
    run_id: str
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    commit: str  # empty unless a commit holds the run's result
    scored_on: str  # the same words for runs that can be compared


@dataclass(frozen=True)
class Trial:
    """What a sweep's ranking needs. Keeping no more keeps a long sweep's memory flat."""

    run_id: str
    name: str
    params: dict[str, Any]
    validation: Predictions | None  # None if it diverged
    standing: str = ""  # best, tied or failed


def runs_table(runs: list[RunRow], metric: Metric, style: str) -> str:
    """CSV keeps MLflow's names, fractions and ids. People get percentages, and a table a group."""
    scores = [
        f"{split}_{metric}_{kind}" for split in ("validation", "test") for kind in ("mean", "std")
    ]
    if style == "csv":
        varying = _varying_params(runs)
        rows = [[*_cells(run, varying, scores, style), run.run_id, run.scored_on] for run in runs]
        return tables.render(
            ["run", *varying, *scores, "commit", "run_id", "scored_on"], rows, style
        )

    groups = {name: list(rows) for name, rows in itertools.groupby(runs, lambda run: run.scored_on)}
    paragraphs = []
    for scored_on, group in groups.items():
        if len(groups) > 1:
            paragraphs.append(f"Scored on {tables.ESCAPES[style](scored_on)}:")
        varying = _varying_params(group)
        headers = ["run", *varying, _validation_heading(metric), "SD", "test", "SD", "commit"]
        rows = [_cells(run, varying, scores, style) for run in group]
        paragraphs.append(tables.render(headers, rows, style))
    return "\n\n".join(paragraphs)


def _varying_params(runs: list[RunRow]) -> list[str]:
    keys = sorted({key for run in runs for key in run.params})
    return [key for key in keys if len({run.params.get(key) for run in runs}) > 1]


def _cells(run: RunRow, keys: list[str], scores: list[str], style: str) -> list[str]:
    settings = [run.params.get(key, "") for key in keys]
    return [run.name, *settings, *(_score(run, name, style) for name in scores), run.commit[:7]]


def _validation_heading(metric: Metric) -> str:
    return "validation" if metric == "accuracy" else wording.score_name(metric, "validation")


def _score(run: RunRow, name: str, style: str) -> str:
    is_std = name.endswith("_std")
    if name not in run.metrics or (is_std and run.params.get("train.seeds") == "1"):
        return ""
    value = run.metrics[name]
    if style == "csv":
        return str(value)
    return f"{100 * value:.2f}" if is_std else f"{value:.2%}"


def sweep_table(ranked: list[Trial], keys: list[str], metric: Metric) -> str:
    """Test accuracy is left out, so that it cannot steer the choice."""
    rows = []
    for trial in ranked:
        mean = std = ""
        if trial.validation:
            mean = f"{trial.validation.scores(metric).mean():.2%}"
            if (spread := trial.validation.std(metric)) is not None:
                std = f"{100 * spread:.2f}"
        rows.append([trial.name, *(trial.params[key] for key in keys), mean, std, trial.standing])

    legend = "tied: cannot be told apart from the best."
    if any(trial.params["train.seeds"] < MIN_SEEDS for trial in ranked):
        legend += f" With under {MIN_SEEDS} seeds, the order may be luck."
    table = tables.render(["run", *keys, _validation_heading(metric), "SD", ""], rows, "text")
    return f"{table}\n\n{legend}"
