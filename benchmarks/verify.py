"""how often `verify` passes honest results and forged ones (about 7 minutes)"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import pools
from benchmarks.harness import mnist, show
from pipeline import params
from pipeline.commands.verify import rounding
from pipeline.data.dataset import Dataset
from pipeline.results import scoring
from pipeline.training.output import TrainOutput
from pipeline.training.provenance import Provenance
from tests.helpers.sandbox import REPOSITORY

POOL = 40
DRAWS = 200  # for each machine and number of seeds
OTHER_MACHINES = ({"TF_ENABLE_ONEDNN_OPTS": "0"}, {"ONEDNN_MAX_CPU_ISA": "AVX2"})
FORGERIES = (0.1, 0.25, 0.5, 1, 2, 5, 10, 15, 20)  # points
CNN = params.flatten(params.read_yaml((REPOSITORY / "recipes/cnn.yaml").read_bytes(), "cnn"))

random = np.random.default_rng(0)


class Case:
    """One recipe's seeds: from this machine, from it with the nudge, and from the other ones."""

    def __init__(self, data: Dataset, settings: dict[str, object]) -> None:
        settings = params.with_defaults(settings | {"train.seeds": POOL})
        self.data = data
        self.provenance = Provenance(params=settings, data=data.info, environment={}, code={})
        self.here = pools.train(data, settings)
        self.nudged = pools.train(data, rounding.nudged_params(settings))
        self.elsewhere = [pools.train(data, settings, **machine) for machine in OTHER_MACHINES]

    def passes(self, recorded: list[TrainOutput], seeds: int, points: float = 0) -> bool:
        drawn = random.choice(POOL, max(seeds, rounding.MIN_NUDGED_SEEDS), replace=False)
        claimed = [recorded[seed] for seed in drawn[:seeds]]
        claimed[0] = self.raised(claimed[0], points)
        return not rounding.faults(
            scoring.score(self.provenance, claimed, {}, self.data),
            scoring.score(
                self.provenance, [self.here[seed] for seed in drawn[:seeds]], {}, self.data
            ),
            lambda: scoring.score(
                self.provenance, [self.nudged[seed] for seed in drawn], {}, self.data
            ),
        )

    def raised(self, output: TrainOutput, points: float) -> TrainOutput:
        """With some of its test mistakes mended."""
        labels, predicted = self.data.labels["test"], output.predicted["test"].copy()
        wrong = random.permutation(np.flatnonzero(predicted != labels))
        mended = wrong[: round(points / 100 * len(labels))]
        predicted[mended] = labels[mended]
        return replace(output, predicted=output.predicted | {"test": predicted})

    def honest_rate(self, seeds: int) -> str:
        passes = [self.passes(pool, seeds) for pool in self.elsewhere for _ in range(DRAWS)]
        return f"{np.mean(passes):.1%}"

    def smallest_forgery(self) -> str:
        """The least that the kept model can be raised by, and fail in each of 50 draws."""
        for points in FORGERIES:
            if not any(self.passes(self.elsewhere[0], 5, points) for _ in range(50)):
                return f"{points:g}"
        return f"over {FORGERIES[-1]}"

    def one_point_seen(self) -> str:
        return f"{np.mean([not self.passes(self.elsewhere[0], 5, 1) for _ in range(DRAWS)]):.0%}"

    def changed_predictions(self) -> str:
        pairs = [pair for pool in self.elsewhere for pair in zip(self.here, pool, strict=True)]
        shares = [np.mean(one.predicted["test"] != two.predicted["test"]) for one, two in pairs]
        return f"{np.mean(shares):.2%}"


def train_cases(scratch: Path) -> dict[str, Case]:
    digits, fashion = mnist(), pools.fashion()
    small = pools.sample_of(fashion, 2000, scratch)
    return {
        "MNIST, `softmax`": Case(digits, {}),
        "MNIST, Dense(32)": Case(digits, {"model.name": "mlp"}),
        "Fashion-MNIST, `softmax` at rate 0.5": Case(fashion, {}),
        "2,000 Fashion-MNIST images, `cnn`": Case(
            small, CNN | {"train.steps": 100, "train.batch_size": 64}
        ),
    }


def show_cases(cases: dict[str, Case]) -> None:
    rows = [
        [
            name,
            case.changed_predictions(),
            *map(case.honest_rate, (1, 5)),
            case.one_point_seen(),
            case.smallest_forgery(),
        ]
        for name, case in cases.items()
    ]
    headers = ["Recipe", "Changed", "Honest, 1 seed", "Honest, 5 seeds"]
    show([*headers, "One point seen", "Always seen, points"], rows)


def main(scratch: Path) -> None:
    show_cases(train_cases(scratch))
