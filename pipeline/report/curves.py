"""Lay out the learning curves that both the PNG chart and the HTML page draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.files import Array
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
    steps: Array
    values: Array


@dataclass(frozen=True)
class Panel:
    title: str
    x_axis: Array
    y_axis: Array
    lines: list[CurveLine]  # The means come last, so that they are drawn on top.


def panels(results: Sequence[Result]) -> list[Panel]:
    by_result = list(enumerate(result.curves for result in results))
    drawn = [(n, False, curve) for n, curves in by_result for curve in curves[:MAX_DRAWN_SEEDS]]
    drawn += [(n, True, mean_curve(curves)) for n, curves in by_result]
    x_axis = axes.ticks(0, max(curve["step"][-1] for _, _, curve in drawn))

    made = []
    for title, field, factor in PANELS:
        lines = [CurveLine(n, is_mean, c["step"], factor * c[field]) for n, is_mean, c in drawn]
        values = np.concatenate([line.values for line in lines])
        made.append(Panel(title, x_axis, axes.ticks(values.min(), values.max()), lines))
    return made


def legend(results: Sequence[Result]) -> str:
    text = "By step. Faint lines are seeds, and bold ones their mean."
    counts = " and ".join(dict.fromkeys(f"{result.curve_examples:,}" for result in results))
    return f"{text} The validation curves are from {counts} examples."
