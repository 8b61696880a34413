"""how often the verdict is wrong, over real MNIST runs (about 2 minutes)"""

from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.harness import mnist, show
from pipeline.params import Recipe, Train
from pipeline.training import model_code
from pipeline.training.worker import Worker
from pipeline.verdict.interval import estimate
from pipeline.verdict.predictions import Predictions
from tests.sandbox import REPOSITORY

POOL, PAIRS = 200, 1000


def mcnemar(one: np.ndarray, two: np.ndarray) -> bool:
    lost, won = int((one & ~two).sum()), int((~one & two).sum())
    return bool(lost + won) and stats.binomtest(won, lost + won).pvalue < 0.05


def main(scratch: Path) -> None:
    data, random = mnist(), np.random.default_rng(0)
    labels, predicted, correct = data.labels["test"], {}, {}
    worker = Worker(data, model_code.read(REPOSITORY))
    for rate in (0.5, 0.1):
        outputs = worker.submit(Recipe(train=Train(learning_rate=rate, seeds=POOL))).result()
        predicted[rate] = np.stack([output.predicted["test"] for output in outputs])
        correct[rate] = predicted[rate] == labels
    worker.close()

    def verdict(rate: float, ours: np.ndarray, theirs: np.ndarray) -> str:
        base = Predictions(ours.tolist(), predicted[0.5][ours], labels)
        candidate = Predictions(theirs.tolist(), predicted[rate][theirs], labels)
        return estimate(base, candidate).verdict()

    rows = []
    for seeds in (3, 5, 10):
        draws = [random.choice(POOL, (2, seeds), replace=False) for _ in range(PAIRS)]
        rates = (
            [verdict(0.5, one, two) in ("better", "worse") for one, two in draws],
            [mcnemar(correct[0.5][one[0]], correct[0.5][two[0]]) for one, two in draws],
            [verdict(0.1, one, one) == "worse" for one, _ in draws],
            [verdict(0.1, one, two) == "worse" for one, two in draws],
        )
        rows.append([seeds, *(f"{np.mean(rate):.1%}" for rate in rates)])
    show(["Seeds", "False alarms", "McNemar's", "0.1 found worse, same seeds", "other seeds"], rows)
    accuracies = correct[0.5].mean(axis=1)
    apart = np.abs(accuracies - accuracies[:, None])[np.triu_indices(POOL, 1)] >= 0.002 - 1e-9
    print(f"\n{POOL} seeds: {accuracies.mean():.2%}, SD {100 * accuracies.std(ddof=1):.2f}.")
    print(f"Pairs that differ by 0.2 points or more: {apart.mean():.0%}.")
