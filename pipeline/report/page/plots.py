"""Position the marks of the page's charts. Positions are percentages, so text does not scale."""

from dataclasses import dataclass

import numpy as np

from pipeline.report import axes
from pipeline.report.axes import Ticks, place
from pipeline.verdict.judgement import Judgement


@dataclass(frozen=True)
class IntervalPlot:
    ticks: Ticks
    zero: float
    margin: tuple[float, float]
    margin_points: float
    interval: tuple[float, float]
    difference: float


@dataclass(frozen=True)
class SeedRow:
    mean: float
    dots: list[tuple[float, str]]  # from left to right: each one's position and tooltip


@dataclass(frozen=True)
class SeedPlot:
    ticks: Ticks
    rows: list[SeedRow]  # the base's and the candidate's


def interval(judgement: Judgement) -> IntervalPlot:
    low, high = (100 * end for end in judgement.estimate.interval())
    margin = 100 * judgement.margin
    axis = axes.ticks(min(low, -margin), max(high, margin))
    return IntervalPlot(
        ticks=[(place(tick, axis), f"{tick:+.4g}" if tick else "0") for tick in axis],
        zero=place(0, axis),
        margin=(place(-margin, axis), place(margin, axis)),
        margin_points=margin,
        interval=(place(low, axis), place(high, axis)),
        difference=place(100 * judgement.estimate.difference, axis),
    )


def seeds(judgement: Judgement) -> SeedPlot:
    sides = judgement.base, judgement.candidate
    scores = [100 * side.scores(judgement.metric) for side in sides]
    axis = axes.ticks(min(map(np.min, scores)), max(map(np.max, scores)))
    rows = []
    for side, values in zip(sides, scores, strict=True):
        by_score = sorted(zip(values, side.seeds, strict=True))
        dots = [(place(value, axis), f"seed {seed}: {value:.2f}%") for value, seed in by_score]
        rows.append(SeedRow(place(values.mean(), axis), dots))
    return SeedPlot([(place(tick, axis), f"{tick:.5g}%") for tick in axis], rows)
