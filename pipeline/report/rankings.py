"""The tables of `digitlab runs` and `digitlab sweep`."""

from dataclasses import dataclass
from typing import Any

from pipeline.report import tables
from pipeline.verdict.predictions import Predictions

RUN_SCORES = {  # MLflow's name, and the heading for people
    "validation_accuracy_mean": "validation",
    "validation_accuracy_std": "SD",
    "test_accuracy_mean": "test",
    "test_accuracy_std": "SD",
}


@dataclass(frozen=True)
class RunRow:
    run_id: str
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    commit: str  # empty unless a commit holds the run's result


@dataclass(frozen=True)
class Trial:
    """What a sweep's ranking needs. Keeping no more keeps a long sweep's memory flat."""

    run_id: str
    name: str
    params: dict[str, Any]
    validation: Predictions | None  # None if it diverged
    standing: str = ""  # best, tied or failed


def runs_table(runs: list[RunRow], style: str) -> str:
    """CSV keeps MLflow's names, fractions and ids. People get percentages."""
    keys = sorted({key for run in runs for key in run.params})
    varying = [key for key in keys if len({run.params.get(key) for run in runs}) > 1]
    rows = []
    for run in runs:
        settings = [run.params.get(key, "") for key in varying]
        scores = [_score(run, name, style) for name in RUN_SCORES]
        rows.append([run.name, *settings, *scores, run.commit[:7], run.run_id])
    if style == "csv":
        return tables.render(["run", *varying, *RUN_SCORES, "commit", "run_id"], rows, style)
    headers = ["run", *varying, *RUN_SCORES.values(), "commit"]
    return tables.render(headers, [row[:-1] for row in rows], style)


def _score(run: RunRow, name: str, style: str) -> str:
    is_std = name.endswith("_std")
    if name not in run.metrics or (is_std and run.params.get("train.seeds") == "1"):
        return ""
    value = run.metrics[name]
    if style == "csv":
        return str(value)
    return f"{100 * value:.2f}" if is_std else f"{value:.2%}"


def sweep_table(ranked: list[Trial], keys: list[str]) -> str:
    """Test accuracy is left out, so that it cannot steer the choice."""
    rows = []
    for trial in ranked:
        mean = std = ""
        if trial.validation:
            mean = f"{trial.validation.accuracies.mean():.2%}"
            if trial.validation.accuracy_std is not None:
                std = f"{100 * trial.validation.accuracy_std:.2f}"
        rows.append([trial.name, *(trial.params[key] for key in keys), mean, std, trial.standing])

    legend = "tied: cannot be told apart from the best."
    if any(trial.params["train.seeds"] == 1 for trial in ranked):
        legend += " With one seed, this compares models, not recipes."
    table = tables.render(["run", *keys, "validation", "SD", ""], rows, "text")
    return f"{table}\n\n{legend}"
