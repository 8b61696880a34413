"""Position the marks of the page's charts. Positions are percentages, so text does not scale."""

from dataclasses import dataclass

import numpy as np

from pipeline.files import Array
from pipeline.report import axes
from pipeline.report.curves import Panel
from pipeline.verdict.judgement import Judgement

Ticks = list[tuple[float, str]]  # each one's position and label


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


@dataclass(frozen=True)
class CurvePlot:
    title: str
    x_ticks: Ticks
    y_ticks: Ticks
    lines: list[tuple[str, str]]  # each one's CSS classes and SVG points


def interval(judgement: Judgement) -> IntervalPlot:
    low, high = (100 * end for end in judgement.estimate.interval())
    margin = 100 * judgement.margin
    axis = axes.ticks(min(low, -margin), max(high, margin))
    return IntervalPlot(
        ticks=[(_percent(tick, axis), f"{tick:+.4g}" if tick else "0") for tick in axis],
        zero=_percent(0, axis),
        margin=(_percent(-margin, axis), _percent(margin, axis)),
        margin_points=margin,
        interval=(_percent(low, axis), _percent(high, axis)),
        difference=_percent(100 * judgement.estimate.difference, axis),
    )


def seeds(judgement: Judgement) -> SeedPlot:
    sides = judgement.base, judgement.candidate
    scores = [100 * side.scores(judgement.metric) for side in sides]
    axis = axes.ticks(min(map(np.min, scores)), max(map(np.max, scores)))
    rows = []
    for side, values in zip(sides, scores, strict=True):
        by_score = sorted(zip(values, side.seeds, strict=True))
        dots = [(_percent(value, axis), f"seed {seed}: {value:.2f}%") for value, seed in by_score]
        rows.append(SeedRow(_percent(values.mean(), axis), dots))
    return SeedPlot([(_percent(tick, axis), f"{tick:.5g}%") for tick in axis], rows)


def curves(panel: Panel) -> CurvePlot:
    lines = []
    for line in panel.lines:
        xs = axes.place(line.steps, panel.x_axis, 0, 100)
        ys = axes.place(line.values, panel.y_axis, 100, 0)
        points = [f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True)]
        style = ("base", "candidate")[line.result] + (" mean" if line.is_mean else "")
        lines.append((style, " ".join([points[0], *points])))  # This shows a lone point too.
    return CurvePlot(
        title=panel.title,
        x_ticks=[(_percent(tick, panel.x_axis), f"{tick:g}") for tick in panel.x_axis],
        y_ticks=[(100 - _percent(tick, panel.y_axis), f"{tick:.4g}") for tick in panel.y_axis],
        lines=lines,
    )


def _percent(value: float, axis: Array) -> float:
    return round(float(axes.place(value, axis, 0, 100)), 2)
