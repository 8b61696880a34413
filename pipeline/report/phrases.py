"""Phrases that the stages and the reports share."""

import itertools

from pipeline.data.dataset import Preparation
from pipeline.verdict.predictions import Metric, Predictions


def score_name(metric: str, split: str | None) -> str:
    name = metric.replace("_", " ")
    return f"{split} {name}" if split else name


def describe_preparation(preparation: Preparation) -> str:
    height, width = preparation.size
    text = f"{height}x{width} {'colour' if preparation.is_colour else 'grey'}"
    if preparation.method == "handwriting":
        text += " handwriting"
    if preparation.white not in (1, 255):
        text += f", with {preparation.white:,} as white"
    return text


def no_better_than_guessing(predictions: Predictions, metric: Metric) -> str | None:
    """Return the end of a sentence about a model that has learned nothing of use, or None."""
    score, guessing = float(predictions.scores(metric).mean()), predictions.guessing_score(metric)
    if round(score, 9) > round(guessing, 9):
        return None
    scores = f"{score:.2%} against {guessing:.2%}"
    return f"is no better than always guessing the commonest class: {scores}"


def seed_ranges(seeds: list[int]) -> list[str]:
    """List the seeds, and write three or more consecutive ones as a range, such as "2 to 4"."""
    items: list[str] = []
    for _, consecutive in itertools.groupby(enumerate(seeds), lambda pair: pair[1] - pair[0]):
        run = [seed for _, seed in consecutive]
        items += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run)
    return items
