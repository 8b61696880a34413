"""Words that the stages and the reports share."""

from pipeline.data.dataset import Preparation
from pipeline.verdict.predictions import Metric, Predictions


def describe_preparation(preparation: Preparation) -> str:
    height, width = preparation.size
    text = f"{height}x{width} {'colour' if preparation.is_colour else 'grey'}"
    if preparation.method == "handwriting":
        text += " handwriting"
    if preparation.white not in (1, 255):
        text += f", with {preparation.white:,} as white"
    return text


def no_better_than_guessing(predictions: Predictions, metric: Metric) -> str | None:
    """The end of a sentence about a side that has learned nothing of use."""
    mean, guessing = predictions.scores(metric).mean(), predictions.guessing_score(metric)
    if round(mean, 9) > round(guessing, 9):
        return None
    return (
        f"is no better than always guessing the commonest class: {mean:.2%} against {guessing:.2%}"
    )
