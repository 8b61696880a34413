"""The tables of `digitlab runs` and `digitlab sweep`."""

import itertools
from dataclasses import dataclass

from pipeline.errors import counted
from pipeline.report import tables
from pipeline.report.phrases import score_name
from pipeline.tuning.ranking import Setting, Trial
from pipeline.verdict.gate import MIN_SEEDS
from pipeline.verdict.predictions import Metric

SHOWN_SETTINGS = 10


@dataclass(frozen=True)
class RunRow:
    run_id: str
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    commit: str  # empty unless a commit holds the run's result
    scored_on: str  # Runs that can be compared have the same text here.


def runs_table(runs: list[RunRow], metric: Metric, style: str) -> str:
    """Tabulate runs. CSV has MLflow's raw values, and other styles have one table per data set."""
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
    return "validation" if metric == "accuracy" else score_name(metric, "validation")


def _score(run: RunRow, name: str, style: str) -> str:
    is_std = name.endswith("_std")
    if name not in run.metrics or (is_std and run.params.get("train.seeds") == "1"):
        return ""
    value = run.metrics[name]
    if style == "csv":
        return str(value)
    return f"{100 * value:.2f}" if is_std else f"{value:.2%}"


def sweep_table(ranked: list[Trial], keys: list[str], metric: Metric) -> str:
    """Tabulate a sweep. Test accuracy is left out, so that it cannot influence the choice."""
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


def search_table(ranked: list[Setting], confirmed: Trial, keys: list[str], metric: Metric) -> str:
    """Tabulate the leading settings, and then give the winner's score on fresh seeds."""
    rows = []
    for setting in ranked[:SHOWN_SETTINGS]:
        scores = setting.scores(metric)
        mean = "failed" if setting.has_failed else f"{scores.mean():.2%}"
        std = f"{100 * scores.std(ddof=1):.2f}" if len(scores) > 1 else ""
        rows.append([*(setting.values[key] for key in keys), len(scores), mean, std])
    table = tables.render([*keys, "seeds", _validation_heading(metric), "SD"], rows, "text")

    trials = [confirmed, *(trial for setting in ranked for trial in setting.trials)]
    seeds = sum(trial.params["train.seeds"] for trial in trials)
    summary = (
        f"The first {len(rows)} of {counted(len(ranked), 'setting')}, from {seeds:,} seeds in all. "
        "They were chosen by these scores, so the scores are optimistic."
    )
    winner = ", ".join(f"{key}={confirmed.params[key]}" for key in keys)
    fresh = counted(confirmed.params["train.seeds"], "fresh seed")
    if confirmed.validation is None:
        outcome = f"It diverged on one of {fresh}. Search a range of lower learning rates."
    else:
        score = score_name(metric, "validation")
        outcome = f"On {fresh}, its {score} is {confirmed.validation.scores(metric).mean():.2%}"
        if (spread := confirmed.validation.std(metric)) is not None:
            outcome += f" (SD {100 * spread:.2f})"
        outcome += f": run {confirmed.name}"
    lines = [summary, f"Best: {winner}", outcome]
    return "\n".join([table, "", *map(tables.ESCAPES["text"], lines)])
