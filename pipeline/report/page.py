"""A comparison as one HTML file that needs nothing else."""

import base64
from pathlib import Path

import jinja2
import numpy as np

from pipeline.files import Array
from pipeline.report import charts, escapes, wording
from pipeline.report.canvas import grey_tile
from pipeline.results.comparison import Comparison
from pipeline.verdict.predictions import Predictions

SHOWN_EXAMPLES = 20  # each of the fixed and the broken


def render(comparison: Comparison, pictures: Array | None) -> str:
    template = Path(__file__).with_name("page.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    figures = _figures(comparison, pictures)
    return environment.from_string(template).render(
        words=wording.describe(comparison, escapes.for_terminal),
        figures={alt: base64.b64encode(png).decode() for alt, png in figures.items()},
        lacks_data=comparison.results is not None and pictures is None,
    )


def _figures(comparison: Comparison, pictures: Array | None) -> dict[str, bytes]:
    judgement, classes = comparison.judgement, comparison.classes
    base, candidate = judgement.base, judgement.candidate
    score = wording.score_name(judgement.metric, comparison.split)
    figures = {
        f"Each seed's {score}": charts.seed_dots(
            f"{score.capitalize()}, %: a dot for each seed, a bar at the mean",
            comparison.names,
            [100 * base.scores(judgement.metric), 100 * candidate.scores(judgement.metric)],
        )
    }
    if comparison.results:
        base_name, candidate_name = comparison.names
        figures["Learning curves"] = charts.learning_curves(
            [result.curves for result in comparison.results],
            [f"base: {base_name}", f"candidate: {candidate_name}"],
        )
    if pictures is None:
        return figures

    fixed, broken = judgement.fixed_and_broken()
    for title, examples, mistaken_side, verb in (
        ("Fixed", fixed, base, "was"),
        ("Broken", broken, candidate, "now"),
    ):
        tiles = []
        for example in examples[:SHOWN_EXAMPLES]:
            truth = classes[base.labels[example]]
            mistake = classes[_commonest_mistake(mistaken_side, example)]
            tiles.append((grey_tile(pictures[example]), f"is {truth}\n{verb} {mistake}"))
        if tiles:
            heading = f"{title}: the clearest {len(tiles)} of {len(examples):,}"
            figures[f"{title} examples"] = charts.gallery(heading, tiles)
    return figures


def _commonest_mistake(predictions: Predictions, example: int) -> int:
    answers = predictions.predicted[:, example]
    return int(np.bincount(answers[answers != predictions.labels[example]]).argmax())
