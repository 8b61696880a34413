"""Rank a sweep on validation. Test accuracy is left out, so that it cannot steer the choice."""

from pipeline import tabular
from pipeline.review import statistics
from pipeline.sweep.driver import Trial


def rank(trials: list[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda t: -t.validation.correct.mean() if t.validation else 1)


def table(ranked: list[Trial], keys: list[str]) -> str:
    best, rows = ranked[0].validation, []
    alpha = 0.05 / max(1, len(ranked) - 1)  # the best of many is partly the luckiest
    for trial in ranked:
        scores = ["", "", "failed"]
        if trial.validation and best:
            accuracies = trial.validation.correct.mean(axis=1)
            spread = f"{100 * accuracies.std(ddof=1):.2f}" if len(accuracies) > 1 else ""
            tied = statistics.estimate(best, trial.validation).interval(alpha)[1] >= 0
            mark = "best" if trial is ranked[0] else "tied" if tied else ""
            scores = [f"{accuracies.mean():.2%}", spread, mark]
        settings = trial.recipe.flat()
        rows.append([trial.name, *(settings[key] for key in keys), *scores])
    legend = "tied: cannot be told apart from the best."
    if any(trial.recipe.train.seeds == 1 for trial in ranked):
        legend += " With one seed, this compares models, not recipes."
    return tabular.render(["run", *keys, "validation", "SD", ""], rows, "text") + f"\n\n{legend}"
