"""Convert a result's scores and learning curves to MLflow metrics."""

from pipeline.results.result import Result
from pipeline.training.output import CURVE_SCORES, mean_curve
from pipeline.verdict.predictions import Metric

Point = tuple[str, float, int]  # a metric's name, value and step


def headline_names(metric: Metric) -> tuple[str, str]:
    """Return short names for the validation mean over seeds and its SD, both in percent."""
    prefix = "accuracy" if metric == "accuracy" else "balanced"
    return f"{prefix}_val_mean", f"{prefix}_val_sd"


def scores(result: Result, metric: Metric) -> list[Point]:
    """Return the result's scores, starting with the validation mean over seeds.

    Some pages plot the first metric logged, and others the first by name. That mean is both.
    """
    validation = result.predictions("validation")
    mean, std = float(validation.scores(metric).mean()), validation.std(metric)
    mean_name, std_name = headline_names(metric)
    first = {f"validation_{metric}_mean": round(mean, 6), mean_name: round(100 * mean, 2)}
    if std is not None:
        first[std_name] = round(100 * std, 2)
    return [(name, value, 0) for name, value in (first | result.metrics).items()]


def curves(result: Result) -> list[Point]:
    """Return the mean curves over seeds. A name says if its curve covers only part of a split."""
    names = {score: f"curve_{score}" for score in CURVE_SCORES}
    if result.curve_examples < result.provenance.data.splits["validation"].count:
        for score in ("validation_loss", "validation_accuracy"):
            names[score] += f"_on_{result.curve_examples}_examples"
    return [
        (name, float(point[score]), int(point["step"]))
        for point in mean_curve(result.curves)
        for score, name in names.items()
    ]
