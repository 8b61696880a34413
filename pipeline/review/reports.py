"""A comparison in words: for a terminal, a pull request or a program."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline import tabular
from pipeline.console import printable
from pipeline.files import Array
from pipeline.review import statistics
from pipeline.review.comparison import Comparison, Entrant

LISTED = 5  # classes or files, before "and N more"
Escape = Callable[[str], str]


@dataclass(frozen=True)
class Words:
    """What every format says, with users' text already passed through that format's escape."""

    verdict: str
    headline: str
    advice: list[str]
    headers: list[str]
    rows: list[list[str]]
    facts: dict[str, str]


def words(c: Comparison, escape: Escape) -> Words:
    low, high = c.estimate.interval()
    base, candidate, changed = escape(c.base.name), escape(c.candidate.name), c.changed
    headline = (
        f"{candidate} against {base}, {_points(c.estimate.difference)} points of {c.split} "
        f"accuracy (95% interval {_points(low)} to {_points(high)})"
    )
    rows = [
        [escape(key), *(escape(str(v)) for v in pair)] for key, pair in changed["params"].items()
    ]
    columns = zip(_summary(c.base), _summary(c.candidate), strict=True)
    names = (f"{c.split} accuracy, mean", "SD over seeds, points", "kept model", "seeds")
    rows += [[name, *pair] for name, pair in zip(names, columns, strict=True)]

    def pairs(differences: dict[str, tuple[str, str]]) -> list[str]:
        return [
            f"{escape(k)} {escape(str(a))} to {escape(str(b))}" for k, (a, b) in differences.items()
        ]

    groups = {
        "parameters": changed["params"] and ["as in the table"],
        "code": [escape(name) for name in changed["code"]],
        "data": changed["data"] and [f"outside the {c.split} split"],
        "libraries": pairs(changed["libraries"]),
        "machine": [escape(name) for name in changed["machine"]],
    }
    by_size = sorted(c.moved.items(), key=lambda item: -abs(item[1].difference))
    count = len(c.base.answers.labels)
    how = " (by most seeds)" if c.estimate.seeds > 1 else ""
    facts = {
        "Changed": "; ".join(f"{k} ({_some(v)})" for k, v in groups.items() if v) or "nothing",
        "Unchanged": ", ".join(k for k, v in groups.items() if not v) or "nothing",
        "Examples": f"{len(c.fixed):,} fixed and {len(c.broken):,} broken{how}, of {count:,}",
        "Classes that moved": _some([f"{escape(n)} ({_points(e.difference)})" for n, e in by_size])
        or "none beyond chance",
    }
    return Words(c.verdict.capitalize(), headline, _advice(c), ["", base, candidate], rows, facts)


def text(c: Comparison, pictures: Array | None) -> str:
    said = words(c, printable)
    parts = [
        "\n".join([f"{said.verdict}: {said.headline}", *said.advice]),
        tabular.grid(said.headers, said.rows, "text"),
        "\n".join(f"{name}: {fact}" for name, fact in said.facts.items()),
    ]
    if pictures is not None and c.base.result.record.data.handwriting and pictures.shape[2] <= 32:
        for title, examples in (("Fixed", c.fixed), ("Broken", c.broken)):
            if len(examples):
                parts.append(f"{title}, for example:\n{_braille(pictures[examples[:5]])}")
    return "\n\n".join(parts)


def markdown(c: Comparison) -> str:
    said = words(c, tabular.markdown)
    parts = [
        f"**{said.verdict}**: {said.headline}",
        " ".join(said.advice),
        tabular.grid(said.headers, said.rows, "markdown"),
        "\n".join(f"- **{name}:** {fact}" for name, fact in said.facts.items()),
    ]
    return "\n\n".join(parts)


def as_json(c: Comparison) -> str:
    def entrant(e: Entrant) -> dict[str, Any]:
        return {
            "ref": e.name,
            "run": e.result.name,
            "mean": float(e.accuracies.mean()),
            "std": e.spread,
            "accuracies": dict(zip(e.answers.seeds, e.accuracies.tolist(), strict=True)),
        }

    report = {
        "verdict": c.verdict,
        "difference": c.estimate.difference,
        "interval": c.estimate.interval(),
        "split": c.split,
        "margin": c.margin,
        "compared": "recipes" if c.estimate.seeds > 1 else "models",
        "seeds_needed": c.seeds_needed,
        "base": entrant(c.base),
        "candidate": entrant(c.candidate),
        "changed": c.changed,
        "fixed": len(c.fixed),
        "broken": len(c.broken),
        "classes_moved": {name: found.difference for name, found in c.moved.items()},
    }
    return json.dumps(report, indent=2)


def _advice(c: Comparison) -> list[str]:
    if c.estimate.seeds == 1:
        advice = [
            "With one seed on a side, only these two models were compared, not their recipes.",
            "Set train.seeds to 5 on both sides to compare the recipes.",
        ]
    else:
        paired = "paired" if statistics.shared_seeds(c.base.side, c.candidate.side) else "unpaired"
        advice = [f"The interval covers the noise of {paired} seeds and the sample of examples."]
    if c.verdict == "equivalent":
        advice.insert(0, f"Any difference is within the margin of {100 * c.margin:g} points.")
    elif c.seeds_needed:
        advice.insert(
            0, f"About {c.seeds_needed} seeds a side could settle it, if the difference holds."
        )
    elif c.verdict == "inconclusive" and c.estimate.seeds > 1:
        advice.insert(
            0, f"More seeds are unlikely to settle it: that needs more {c.split} examples."
        )
    return advice


def _summary(e: Entrant) -> list[str]:
    seeds = e.answers.seeds
    spread = "unknown" if e.spread is None else f"{100 * e.spread:.2f}"
    span = f"{seeds[0]} to {seeds[-1]}" if seeds[1:] else str(seeds[0])
    return [f"{e.accuracies.mean():.2%}", spread, f"{e.accuracies[0]:.2%}", span]


def _points(fraction: float) -> str:
    return f"{100 * fraction:+z.2f}"


def _some(items: list[str]) -> str:
    more = f" and {len(items) - LISTED} more" if items[LISTED:] else ""
    return ", ".join(items[:LISTED]) + more


def _braille(images: Array) -> str:
    """The images in a row, at two by four pixels a character."""
    dots = np.hstack(list(images)) > 100
    dots = np.pad(dots, ((0, -len(dots) % 4), (0, dots.shape[1] % 2)))
    bits = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])
    cells = np.einsum("ayBx,yx->aB", dots.reshape(len(dots) // 4, 4, -1, 2), bits)
    return "\n".join("".join(chr(0x2800 + cell) for cell in row) for row in cells if row.any())
