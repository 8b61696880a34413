"""A result's figures as MLflow metrics, in an order and under names that suit its pages."""

from pipeline.results.result import Result
from pipeline.training.output import CURVE_SCORES, mean_curve
from pipeline.verdict.predictions import Metric

Point = tuple[str, float, int]  # a metric's name, value and step


def headline_names(metric: Metric) -> tuple[str, str]:
    """Of the mean over seeds on validation and its SD, in percent. They suit a narrow column."""
    prefix = "accuracy" if metric == "accuracy" else "balanced"
    return f"{prefix}_val_mean", f"{prefix}_val_sd"


def scores(result: Result, metric: Metric) -> list[Point]:
    """Some pages plot the metric that was logged first, and others the first in the alphabet.

    Both are the mean over seeds on validation.
    """
    validation = result.predictions("validation")
    mean, std = float(validation.scores(metric).mean()), validation.std(metric)
    mean_name, std_name = headline_names(metric)
    first = {f"validation_{metric}_mean": round(mean, 6), mean_name: round(100 * mean, 2)}
    if std is not None:
        first[std_name] = round(100 * std, 2)
    return [(name, value, 0) for name, value in (first | result.metrics).items()]


def curves(result: Result) -> list[Point]:
    """The mean over seeds. A curve's name says so if it is from only a part of the split."""
    names = {score: f"curve_{score}" for score in CURVE_SCORES}
    if result.curve_examples < result.provenance.data.splits["validation"].count:
        for score in ("validation_loss", "validation_accuracy"):
            names[score] += f"_on_{result.curve_examples}_examples"
    return [
        (name, float(point[score]), int(point["step"]))
        for point in mean_curve(result.curves)
        for score, name in names.items()
    ]
