"""a search against plain Optuna, on softmax and Fashion-MNIST (about 10 minutes)"""

from pathlib import Path

import numpy as np
import optuna

from benchmarks.harness import show
from benchmarks.pools import MODELS, fashion
from pipeline.params import Recipe
from pipeline.tuning import axes
from pipeline.tuning.ranking import Trial
from pipeline.tuning.search import Search
from pipeline.verdict.predictions import Predictions
from tests.helpers.training import runner_for

AXES = axes.parse(Recipe(), ["train.learning_rate=0.001..3", "train.batch_size=16..512"])
BUDGET = 60
SEARCHES = 12
FRESH_SEEDS = 10  # that score what each search chose
# The best setting is chosen among these and all the searches' choices, and then scored anew.
LIKELY_BEST = [{"train.learning_rate": rate, "train.batch_size": 512} for rate in (0.1, 0.15, 0.2)]


def plain_optuna(train, seed: int) -> dict:
    """The default sampler, one seed a trial, and the best trial wins."""

    def objective(trial: optuna.Trial) -> float:
        trial.suggest_float("train.learning_rate", 0.001, 3, log=True)
        trial.suggest_int("train.batch_size", 16, 512, log=True)
        return train(trial.params, seed + trial.number, 1).scores()[0]

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, BUDGET)
    return study.best_params


def ours(train, seed: int) -> dict:
    def train_trials(recipes: list[Recipe]) -> list[Trial]:
        return [
            Trial("", "", one.flat(), train(one.flat(), one.train.seed, one.train.seeds))
            for one in recipes
        ]

    base = axes.with_values(Recipe(), {"train.seed": seed})
    ranked, _ = Search(base, AXES, "accuracy", train_trials).run(BUDGET)
    return ranked[0].values


def main(scratch: Path) -> None:
    data = fashion()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    runner = runner_for(data, MODELS)

    def train(values: dict, seed: int, seeds: int) -> Predictions:
        recipe = axes.with_values(Recipe(), values | {"train.seed": seed, "train.seeds": seeds})
        return runner.train_and_score(recipe).result.predictions("validation")

    def score(values: dict, seed: int = 10**6, seeds: int = FRESH_SEEDS) -> float:
        return 100 * train(values, seed, seeds).scores().mean()

    starts = range(1000, 1000 * (SEARCHES + 1), 1000)
    methods = {"digitlab sweep": ours, "Optuna, one seed a trial": plain_optuna}
    chosen = {name: [method(train, seed) for seed in starts] for name, method in methods.items()}
    scores = {
        name: [
            score(values, 10**6 + start) for values, start in zip(chosen[name], starts, strict=True)
        ]
        for name in methods
    }
    candidates = [(score(values), values) for values in LIKELY_BEST]
    for name in methods:
        candidates += zip(scores[name], chosen[name], strict=True)
    best_values = max(candidates, key=lambda pair: pair[0])[1]
    best = score(best_values, 2 * 10**6, 4 * FRESH_SEEDS)

    print(f"The best setting found is {best_values}, with {best:.2f}% on validation.\n")
    rows = []
    for name in methods:
        regrets = best - np.array(scores[name])
        error = regrets.std(ddof=1) / SEARCHES**0.5
        figures = regrets.mean(), error, np.median(regrets), regrets.max()
        rows.append([name, *(f"{figure:.2f}" for figure in figures)])
    show(["Method", "Mean regret, points", "Standard error", "Median", "Worst"], rows)
