"""how often the verdict and the gate are wrong, simulated and on real runs (about 12 minutes)"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks import pools
from benchmarks.harness import mnist, show
from pipeline.verdict import gate, interval
from pipeline.verdict.judgement import judge
from pipeline.verdict.predictions import METRICS, Predictions
from tests.helpers.simulation import simulate

POOL = 200  # seeds of each real recipe
FIRST_SEED = 1000  # the method's constants were chosen on the seeds from 0
DRAWS = 1000
SIZES = (100, 1000, 10_000)
SEED_COUNTS = (3, 5, 10)

Draw = Callable[[int, int], tuple[Predictions, Predictions]]  # from seeds and examples
random = np.random.default_rng(0)


def train_pools(scratch: Path) -> dict[str, Predictions]:
    digits, fashion, eights = mnist(), pools.fashion(), pools.rare_eights(scratch)
    recipes = {
        "mnist": (digits, 0.5, "softmax"),
        "mnist 0.1": (digits, 0.1, "softmax"),
        "mnist 50": (digits, 50.0, "softmax"),
        "mlp 0.5": (digits, 0.5, "mlp"),
        "mlp 1.1": (digits, 1.1, "mlp"),
        "fashion": (fashion, 0.5, "softmax"),
        "fashion 0.1": (fashion, 0.1, "softmax"),
        "eights": (eights, 0.5, "softmax"),
        "eights 0.1": (eights, 0.1, "softmax"),
        "eights 0.001": (eights, 0.001, "softmax"),
    }
    trained = {}
    for name, (data, rate, model) in recipes.items():
        settings = {"model.name": model, "train.learning_rate": rate, "train.seeds": POOL}
        settings["train.seed"] = FIRST_SEED
        predicted = np.stack([output.predicted["test"] for output in pools.train(data, settings)])
        trained[name] = Predictions(list(range(POOL)), predicted, data.labels["test"])
    return trained


def drawing_from(base: Predictions, candidate: Predictions) -> Draw:
    """Other seeds on each side, and a sample of examples drawn with replacement."""

    def draw(seeds: int, examples: int) -> tuple[Predictions, Predictions]:
        old_seeds = random.choice(base.seeds, seeds, replace=False).tolist()
        unused = [seed for seed in candidate.seeds if seed not in old_seeds]
        new_seeds = random.choice(unused, seeds, replace=False).tolist()
        sample = random.integers(0, len(base.labels), examples)
        old, new = base.of_seeds(old_seeds), candidate.of_seeds(new_seeds)
        labels = base.labels[sample]
        return (
            Predictions(old_seeds, old.predicted[:, sample], labels),
            Predictions(new_seeds, new.predicted[:, sample], labels),
        )

    return draw


def simulating(**recipe: float) -> Draw:
    def draw(seeds: int, examples: int) -> tuple[Predictions, Predictions]:
        return simulate(random, range(seeds), range(seeds, 2 * seeds), examples, **recipe)[:2]

    return draw


def span(rates: list[float]) -> str:
    return f"{min(rates):.1%} to {max(rates):.1%}"


def error_rates(same: Draw, different: Draw, truth: float, metric: str) -> list[str]:
    """Each over every number of seeds and of examples."""
    false_verdicts, false_failures, coverage = [], [], []
    for examples in SIZES:
        for seeds in SEED_COUNTS:
            judged = [judge(*same(seeds, examples), metric) for _ in range(DRAWS)]
            false_verdicts.append(np.mean([j.verdict in ("better", "worse") for j in judged]))
            false_failures.append(np.mean([not j.passes for j in judged]))
            estimates = [
                interval.estimate(*different(seeds, examples), metric) for _ in range(DRAWS)
            ]
            bounds = [estimate.interval() for estimate in estimates]
            coverage.append(np.mean([low <= truth <= high for low, high in bounds]))
    return [span(false_verdicts), span(false_failures), span(coverage)]


def show_error_rates(trained: dict[str, Predictions]) -> None:
    truth = simulate(random, [0], [1], 1, gain=0.1)[2]
    same, different = simulating(quirks=0), simulating(gain=0.1)
    rows = [["simulated", "accuracy", *error_rates(same, different, truth, "accuracy")]]
    for name in ("mnist", "fashion", "eights"):
        base, other = trained[name], trained[f"{name} 0.1"]
        for metric in METRICS if name == "eights" else ["accuracy"]:
            truth = other.scores(metric).mean() - base.scores(metric).mean()
            same, different = drawing_from(base, base), drawing_from(base, other)
            rows.append([name, metric, *error_rates(same, different, truth, metric)])
    show(["Runs", "Metric", "False verdicts", "False gate failures", "Coverage"], rows)


def is_found_by_a_plain_sum(base: Predictions, candidate: Predictions) -> bool:
    """The variances over seeds and over examples added as they are, as release 0.1 did."""
    count = len(base.labels)
    gains = candidate.correct.mean(axis=0) - base.correct.mean(axis=0)
    terms = [(gains.var(ddof=1) / count + 1 / count**2, count - 1)]
    terms += [
        (side.std() ** 2 / len(side.seeds), len(side.seeds) - 1) for side in (base, candidate)
    ]
    variance = sum(term for term, _ in terms)
    return (
        abs(gains.mean()) > stats.t.ppf(0.975, interval.welch_satterthwaite(terms)) * variance**0.5
    )


def is_found_by_mcnemar(base: Predictions, candidate: Predictions) -> bool:
    one, two = base.correct[0], candidate.correct[0]
    lost, won = int((one & ~two).sum()), int((~one & two).sum())
    return lost + won > 0 and stats.binomtest(won, lost + won).pvalue < 0.05


def show_power(trained: dict[str, Predictions]) -> None:
    cases = {
        "simulated, +0.7 points": simulating(gain=0.05, quirks=0.05, luck=0.005),
        "mnist, rate 0.1": drawing_from(trained["mnist"], trained["mnist 0.1"]),
        "eights, rate 0.1": drawing_from(trained["eights"], trained["eights 0.1"]),
        "fashion, rate 0.1": drawing_from(trained["fashion"], trained["fashion 0.1"]),
    }
    rows = []
    for name, draw in cases.items():
        rows.append([name])
        for seeds in SEED_COUNTS:
            pairs = [draw(seeds, 1000) for _ in range(2 * DRAWS)]
            ours = np.mean([judge(*pair).verdict in ("better", "worse") for pair in pairs])
            plain = np.mean([is_found_by_a_plain_sum(*pair) for pair in pairs])
            rows[-1].append(f"{ours:.0%} ({plain:.0%})")
    show(["Found at 1,000 examples (plain sum)", *(f"{n} seeds" for n in SEED_COUNTS)], rows)


def show_bad_candidates(trained: dict[str, Predictions]) -> None:
    """Each on the whole test split, as `compare` and `promote` would see it."""
    unstable = trained["mlp 1.1"]
    collapsed = gate.collapsed_seeds(unstable, "accuracy")
    healthy = [seed for seed in unstable.seeds if seed not in collapsed]
    good = trained["mlp 0.5"]

    def any_seeds(pool: Predictions, seeds: int) -> Predictions:
        return pool.of_seeds(random.choice(pool.seeds, seeds, replace=False).tolist())

    def kept_collapsed(seeds: int) -> Predictions:
        others = random.choice(healthy, seeds - 1, replace=False).tolist()
        return unstable.of_seeds([int(random.choice(collapsed)), *others])

    def one_in_five_collapsed(seeds: int) -> Predictions:
        side = any_seeds(good, seeds)
        for row in range(1, seeds, 5):
            side.predicted[row] = unstable.predicted[random.choice(collapsed)]
        return side

    cases = {
        "Dense(32) at rate 1.1, with a collapsed kept model": ("mnist", kept_collapsed),
        "Softmax at rate 50": ("mnist", lambda n: any_seeds(trained["mnist 50"], n)),
        "Better seeds, of which one in five collapses": ("mnist", one_in_five_collapsed),
        "The 5% class is lost": ("eights", lambda n: any_seeds(trained["eights 0.001"], n)),
    }
    rows = []
    for name, (base, draw_candidate) in cases.items():
        rows.append([name])
        for seeds in SEED_COUNTS:
            pairs = ((any_seeds(trained[base], seeds), draw_candidate(seeds)) for _ in range(DRAWS))
            rows[-1].append(sum(judge(*pair).passes for pair in pairs))
    show([f"Passes in {DRAWS:,} draws", *(f"{n} seeds" for n in SEED_COUNTS)], rows)
    print(f"\nAt rate 1.1, {len(collapsed)} of {POOL} seeds collapsed.")


def show_mcnemar(default: Predictions) -> None:
    judged, by_mcnemar = [], []
    for _ in range(DRAWS):
        base, candidate = (default.of_seeds(s.tolist()) for s in random.choice(POOL, (2, 5), False))
        judged.append(judge(base, candidate).verdict in ("better", "worse"))
        by_mcnemar.append(is_found_by_mcnemar(base, candidate))
    print(f"{POOL} default seeds: {default.scores().mean():.2%}, SD {100 * default.std():.2f}.")
    print(f"False verdicts at 5 seeds: {np.mean(judged):.1%}. McNemar: {np.mean(by_mcnemar):.1%}.")


def main(scratch: Path) -> None:
    trained = train_pools(scratch)
    for show_table in (show_error_rates, show_power, show_bad_candidates):
        show_table(trained)
        print()
    show_mcnemar(trained["mnist"])
