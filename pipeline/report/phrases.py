"""Words that the stages and the reports share."""

from pipeline.data.dataset import Preparation
from pipeline.verdict.predictions import Metric


def score_name(metric: Metric, split: str | None) -> str:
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


def no_better_than_guessing(score: float, guessing: float) -> str | None:
    """The end of a sentence about a model that has learned nothing of use."""
    if round(score, 9) > round(guessing, 9):
        return None
    scores = f"{score:.2%} against {guessing:.2%}"
    return f"is no better than always guessing the commonest class: {scores}"


def seed_ranges(seeds: list[int]) -> str:
    """Such as: seeds 0-2, 4"""
    ranges: list[list[int]] = []
    for seed in seeds:
        if ranges and ranges[-1][-1] == seed - 1:
            ranges[-1].append(seed)
        else:
            ranges.append([seed])
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in ranges]
    return f"{'seeds' if len(seeds) > 1 else 'seed'} {', '.join(parts)}"
