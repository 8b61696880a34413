"""Lay out the learning curves that both the PNG chart and the HTML page draw.

Positions are percentages of a panel, from its left and from its top.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.report import axes
from pipeline.results.result import Result
from pipeline.training.output import mean_curve

MAX_DRAWN_SEEDS = 20
PANELS = (  # title, field, and what to multiply it by
    ("Training loss", "train_loss", 1),
    ("Validation loss", "validation_loss", 1),
    ("Validation accuracy, %", "validation_accuracy", 100),
)


@dataclass(frozen=True)
class CurveLine:
    result: int  # the index of its result among those that are drawn
    is_mean: bool  # False for a single seed's curve
    points: list[tuple[float, float]]


@dataclass(frozen=True)
class Panel:
    title: str
    x_ticks: axes.Ticks
    y_ticks: axes.Ticks
    lines: list[CurveLine]  # The means come last, so that they are drawn on top.


def panels(results: Sequence[Result]) -> list[Panel]:
    by_result = list(enumerate(result.curves for result in results))
    drawn = [(n, False, curve) for n, curves in by_result for curve in curves[:MAX_DRAWN_SEEDS]]
    drawn += [(n, True, mean_curve(curves)) for n, curves in by_result]
    x_axis = axes.ticks(0, max(curve["step"][-1] for _, _, curve in drawn))
    x_ticks = [(axes.place(tick, x_axis), f"{tick:g}") for tick in x_axis]

    made = []
    for title, field, factor in PANELS:
        values = factor * np.concatenate([curve[field] for _, _, curve in drawn])
        y_axis = axes.ticks(values.min(), values.max())
        y_ticks = [(100 - axes.place(tick, y_axis), f"{tick:.4g}") for tick in y_axis]
        lines = []
        for number, is_mean, curve in drawn:
            xs = [axes.place(step, x_axis) for step in curve["step"]]
            ys = [100 - axes.place(factor * value, y_axis) for value in curve[field]]
            lines.append(CurveLine(number, is_mean, list(zip(xs, ys, strict=True))))
        made.append(Panel(title, x_ticks, y_ticks, lines))
    return made


def legend(results: Sequence[Result]) -> str:
    text = "By step. Faint lines are seeds, and bold ones their mean."
    counts = " and ".join(dict.fromkeys(f"{result.curve_examples:,}" for result in results))
    return f"{text} The validation curves are from {counts} examples."
