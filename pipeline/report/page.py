"""A comparison as one HTML file that needs nothing else."""

import base64
import io
from pathlib import Path

import jinja2

from pipeline.files import Array
from pipeline.report import charts, escapes, wording
from pipeline.report.canvas import image_tile
from pipeline.results.comparison import Comparison

SHOWN_EXAMPLES = 20  # of each group
TILE_SIDE = 128


def render(comparison: Comparison, pictures: Array | None) -> str:
    template = Path(__file__).with_name("page.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    figures = _figures(comparison)
    return environment.from_string(template).render(
        words=wording.describe(comparison, escapes.for_terminal),
        figures={alt: base64.b64encode(png).decode() for alt, png in figures.items()},
        examples=_examples(comparison, pictures),
        lacks_data=comparison.results is not None and pictures is None,
    )


def _figures(comparison: Comparison) -> dict[str, bytes]:
    judgement = comparison.judgement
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
    return figures


def _examples(comparison: Comparison, pictures: Array | None) -> dict[str, list[dict[str, str]]]:
    """By the heading of each group."""
    groups = {}
    for title, examples in wording.example_groups(comparison).items():
        shown = examples[:SHOWN_EXAMPLES]
        if len(shown):
            count = f"the clearest {len(shown)} of " if len(shown) < len(examples) else ""
            heading = f"{title}: {count}{len(examples):,}"
            groups[heading] = [_example(comparison, pictures, example) for example in shown]
    return groups


def _example(comparison: Comparison, pictures: Array | None, example: int) -> dict[str, str]:
    label, answer = map(escapes.for_terminal, wording.mistake(comparison, example))
    png = io.BytesIO()
    if pictures is not None:
        tile = image_tile(pictures[example])
        tile.thumbnail((TILE_SIDE, TILE_SIDE))
        tile.save(png, "PNG")
    return {
        "source": escapes.for_terminal(comparison.sources[example]),
        "mistake": f"{label}, taken for {answer}",
        "png": base64.b64encode(png.getvalue()).decode(),
    }
