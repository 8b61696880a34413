"""A comparison as one HTML file that needs nothing else."""

import base64
from pathlib import Path

import jinja2
import numpy as np

from pipeline import drawing
from pipeline.console import printable
from pipeline.files import Array
from pipeline.review import reports
from pipeline.review.comparison import Comparison, Entrant

SHOWN = 20  # flipped examples, each way


def render(c: Comparison, pictures: Array | None) -> str:
    names = f"base: {c.base.name}", f"candidate: {c.candidate.name}"
    curves = dict(zip(names, (c.base.result.curves, c.candidate.result.curves), strict=True))
    figures = {"Each seed's accuracy": _dots(c), "Learning curves": drawing.curves(curves)}
    if pictures is not None:
        for title, examples, wrong in (
            ("Fixed", c.fixed, c.base),
            ("Broken", c.broken, c.candidate),
        ):
            if len(examples):
                figures[f"{title} examples"] = _flips(title, examples, wrong, pictures)
    source = Path(__file__).with_name("page.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    return environment.from_string(source).render(
        said=reports.words(c, printable),
        figures={alt: base64.b64encode(png).decode() for alt, png in figures.items()},
        has_data=pictures is not None,
    )


def _dots(c: Comparison) -> bytes:
    canvas, left, right = drawing.Canvas(980, 170, zoom=2), 200, 950
    both = 100 * np.concatenate([c.base.accuracies, c.candidate.accuracies])
    levels = drawing.ticks(both.min(), both.max())
    canvas.text(
        16,
        22,
        f"{c.split.capitalize()} accuracy, %: a dot for each seed, a bar at the mean",
        size=15,
    )
    for level, x in zip(levels, np.linspace(left, right, len(levels)), strict=True):
        canvas.line([(x, 44), (x, 140)], drawing.GRID)
        canvas.text(x, 154, f"{level:.5g}", "mm", 11, drawing.MUTED)
    for entrant, y, colour in ((c.base, 68, drawing.BLUE), (c.candidate, 116, drawing.ORANGE)):
        xs = np.interp(100 * entrant.accuracies, levels[[0, -1]], (left, right))
        canvas.text(16, y, entrant.name, colour=colour, room=170)
        canvas.line([(xs.mean(), y - 18), (xs.mean(), y + 18)], colour, 2)
        for rank, x in enumerate(np.sort(xs)):
            canvas.dot(x, y + (0, -10, 10)[rank % 3], colour, 4.5)  # staggered, so ties show
    return canvas.png()


def _flips(title: str, examples: Array, wrong: Entrant, pictures: Array) -> bytes:
    classes, answers, tiles = wrong.result.record.data.classes, wrong.answers, []
    for example in examples[:SHOWN]:
        label, said = answers.labels[example], answers.predictions[:, example]
        usual = np.bincount(said[said != label]).argmax()
        verb = "was" if title == "Fixed" else "now"
        tiles.append(
            (drawing.ink(pictures[example]), f"is {classes[label]}\n{verb} {classes[usual]}")
        )
    return drawing.gallery(f"{title}: the clearest {len(tiles)} of {len(examples):,}", tiles)
