"""Summarise one result in Markdown, for the description of its MLflow run."""

from pipeline.errors import counted, listing
from pipeline.report.escapes import for_markdown
from pipeline.report.phrases import describe_preparation, no_better_than_guessing, score_name
from pipeline.results.result import Result
from pipeline.verdict.predictions import Metric, Predictions

LISTED_SEEDS = 10


def describe(result: Result, metric: Metric) -> str:
    params, data = result.provenance.params, result.provenance.data
    validation, test = result.predictions("validation"), result.predictions("test")
    lines = [
        f"**{_mean(validation, metric)} {score_name(metric, 'validation')}**"
        f"{_spread(validation, metric)}, and {_mean(test, metric)} on test{_spread(test, metric)}. "
        f"That is {for_markdown(params['model.name'])} with {params['train.optimizer']} at rate "
        f"{params['train.learning_rate']:g}, over {counted(len(result.seeds), 'seed')}.",
        f"Trained on {for_markdown(data.name)}: {data.splits['train'].count:,} examples in "
        f"{len(data.classes):,} classes, {describe_preparation(data.preparation)}. "
        f"The logged model is seed {result.seeds[0]}'s. Curves are means over the seeds, on "
        f"{result.curve_examples:,} of the {len(validation.labels):,} validation examples.",
    ]
    if len(result.seeds) > 1:
        lines.append(f"By seed, on validation and test: {_by_seed(validation, test, metric)}.")
    if fault := no_better_than_guessing(test, metric):
        lines.insert(1, f"**This model {fault}.**")
    return "\n\n".join(lines)


def _mean(predictions: Predictions, metric: Metric) -> str:
    return f"{predictions.scores(metric).mean():.2%}"


def _spread(predictions: Predictions, metric: Metric) -> str:
    std = predictions.std(metric)
    return "" if std is None else f" (SD {100 * std:.2f})"


def _by_seed(validation: Predictions, test: Predictions, metric: Metric) -> str:
    rows = zip(test.seeds, validation.scores(metric), test.scores(metric), strict=True)
    seeds = [f"{seed}: {first:.2%} and {second:.2%}" for seed, first, second in rows]
    return listing(seeds, "; ", LISTED_SEEDS)
