"""Classify pictures and tables with a result's model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline import drawing, files, tabular
from pipeline.console import Problem, note
from pipeline.data import pictures, sources
from pipeline.data.dataset import About
from pipeline.files import Array

SHOWN = 48


@dataclass(frozen=True)
class Input:
    path: Path
    row: int | None  # of a table, from 1
    image: Array  # uint8, as the model sees it


def gather(paths: list[Path], about: About) -> tuple[list[Input], list[str]]:
    """The inputs that can be classified, and a message for each that cannot."""

    def load(path: Path) -> list[Input] | str:
        try:
            if path.is_dir():
                return f"{path} holds no pictures or tables. Name a folder that does."
            if sources.is_table(path):
                return _rows(path, about)
            image = pictures.prepare(path, about.shape, about.handwriting)
        except (Problem, OSError) as problem:
            return str(problem)
        return (
            [Input(path, None, image)]
            if np.ptp(image)
            else f"{path} is blank. Replace or remove it."
        )

    found = []
    for path in paths:
        found += [p for p in files.walk(path) if pictures.is_picture(p) or sources.is_table(p)] or [
            path
        ]
    outcomes = list(pictures.each(load, found))
    inputs = [one for outcome in outcomes if isinstance(outcome, list) for one in outcome]
    return inputs, [outcome for outcome in outcomes if isinstance(outcome, str)]


def _rows(path: Path, about: About) -> list[Input]:
    from pipeline.data import tables

    images = tables.read(path).images
    if images[0].size != about.shape[0] * about.shape[1]:
        raise Problem(
            f"{path} has {images[0].size} pixels a row, but the model takes "
            f"{about.shape[0]}x{about.shape[1]}. Choose another with --model."
        )
    return [
        Input(path, row, image) for row, image in enumerate(images.reshape(-1, *about.shape), 1)
    ]


def report(inputs: list[Input], probabilities: Array, classes: list[str], style: str) -> str:
    has_rows = any(one.row for one in inputs)
    rows = [
        [one.path, *[one.row or ""] * has_rows, classes[best], f"{probability:.4f}"]
        for one, best, probability in zip(
            inputs, probabilities.argmax(axis=1), probabilities.max(axis=1), strict=True
        )
    ]
    return tabular.render(["file", *["row"] * has_rows, "label", "probability"], rows, style)


def sheet(inputs: list[Input], probabilities: Array, classes: list[str]) -> bytes:
    """Each input, what the model saw, and its likeliest classes."""
    if len(inputs) > SHOWN:
        note(f"The picture shows the first {SHOWN} of {len(inputs):,} inputs.")
    inputs, side = inputs[:SHOWN], 112
    canvas = drawing.Canvas(16 + 500 * min(2, len(inputs)), 16 + 152 * -(-len(inputs) // 2))
    for position, (one, shares) in enumerate(zip(inputs, probabilities, strict=False)):
        x, y = 16 + position % 2 * 500, 36 + position // 2 * 152
        canvas.text(x, y - 13, one.path.name + (f", row {one.row}" if one.row else ""), room=470)
        original = one.image if one.row else pictures.load(one.path)
        for column, image in enumerate((original, one.image)):
            canvas.paste(drawing.ink(image), x + column * (side + 8), y, side)
        for rank, label in enumerate(np.argsort(-shares)[:5]):
            middle, left = y + 12 + 22 * rank, x + 2 * side + 90
            canvas.text(left - 8, middle, classes[label], "rm", room=72)
            end = left + 1 + 110 * float(shares[label])
            canvas.line([(left, middle), (end, middle)], drawing.BLUE, 14)
            canvas.text(end + 6, middle, f"{shares[label]:.0%}", size=12, colour=drawing.MUTED)
    return canvas.png()
