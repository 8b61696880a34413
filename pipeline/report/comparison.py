"""A comparison for a terminal, a pull request or a program."""

import json
from typing import Any

import numpy as np

from pipeline.files import Array
from pipeline.report import escapes, tables, wording
from pipeline.results.comparison import Comparison

SHOWN_EXAMPLES = 5
MAX_SHOWN_WIDTH = 32  # pixels
BRAILLE_BLANK = 0x2800
BRAILLE_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])  # of a character's 4 x 2 dots


def render(comparison: Comparison, pictures: Array | None, style: str) -> str:
    """`pictures` are those of the compared split, if the workspace has them."""
    if style == "html":
        from pipeline.report import page

        return page.render(comparison, pictures)
    if style == "markdown":
        return as_markdown(comparison)
    if style == "json":
        return as_json(comparison)
    return as_text(comparison, pictures)


def as_text(comparison: Comparison, pictures: Array | None) -> str:
    words = wording.describe(comparison, escapes.for_terminal)
    paragraphs = [
        "\n".join([f"{words.verdict}: {words.headline}", *words.advice]),
        tables.lay_out(words.headers, words.rows, "text"),
        "\n".join(f"{name}: {fact}" for name, fact in words.facts.items()),
    ]
    is_handwriting = comparison.results[0].provenance.data.handwriting
    if pictures is not None and is_handwriting and pictures.shape[2] <= MAX_SHOWN_WIDTH:
        for title, examples in (("Fixed", comparison.fixed), ("Broken", comparison.broken)):
            if len(examples):
                drawing = _braille(pictures[examples[:SHOWN_EXAMPLES]])
                paragraphs.append(f"{title}, for example:\n{drawing}")
    return "\n\n".join(paragraphs)


def as_markdown(comparison: Comparison) -> str:
    words = wording.describe(comparison, escapes.for_markdown)
    paragraphs = [
        f"**{words.verdict}**: {words.headline}",
        " ".join(words.advice),
        tables.lay_out(words.headers, words.rows, "markdown"),
        "\n".join(f"- **{name}:** {fact}" for name, fact in words.facts.items()),
    ]
    return "\n\n".join(paragraphs)


def as_json(comparison: Comparison) -> str:
    def side(index: int) -> dict[str, Any]:
        predictions = comparison.predictions[index]
        accuracies = predictions.accuracies
        return {
            "ref": comparison.names[index],
            "run": comparison.results[index].name,
            "mean": float(accuracies.mean()),
            "std": predictions.accuracy_std,
            "accuracies": dict(zip(predictions.seeds, accuracies.tolist(), strict=True)),
        }

    report = {
        "verdict": comparison.verdict,
        "difference": comparison.estimate.difference,
        "interval": comparison.estimate.interval(),
        "split": comparison.split,
        "margin": comparison.margin,
        "compared": "recipes" if comparison.estimate.seeds > 1 else "models",
        "seeds_needed": comparison.seeds_needed,
        "base": side(0),
        "candidate": side(1),
        "changed": vars(comparison.changes),
        "fixed": len(comparison.fixed),
        "broken": len(comparison.broken),
        "classes_moved": {name: move.difference for name, move in comparison.moved_classes.items()},
    }
    return json.dumps(report, indent=2, default=lambda unset: None)


def _braille(images: Array) -> str:
    """The images in a row, at two by four pixels a character."""
    dots = np.hstack(list(images)) > 100
    height, width = dots.shape
    dots = np.pad(dots, ((0, -height % 4), (0, width % 2)))
    cells = dots.reshape(len(dots) // 4, 4, -1, 2).transpose(0, 2, 1, 3)
    codes = (cells * BRAILLE_BITS).sum(axis=(2, 3))
    lines = ["".join(chr(BRAILLE_BLANK + code) for code in row) for row in codes if row.any()]
    return "\n".join(lines)
