"""Format a comparison for a terminal, a pull request or a program."""

import html
import json
from typing import Any

from pipeline.report import escapes, tables, wording
from pipeline.results.comparison import Comparison
from pipeline.verdict import gate
from pipeline.verdict.gate import Failure
from pipeline.verdict.predictions import Metric, Predictions


def render(comparison: Comparison, style: str) -> str:
    if style == "html":
        from pipeline.report.page import document

        return document.render(comparison)
    if style == "markdown":
        return as_markdown(comparison)
    if style == "json":
        return as_json(comparison)
    return as_text(comparison)


def render_skipped(cause: str, style: str) -> str:
    """Report that the comparison was skipped, because the base has no usable result."""
    if style == "json":
        return json.dumps({"verdict": None, "passes": True, "skipped": cause}, indent=2)
    escaped = html.escape(cause) if style == "html" else tables.ESCAPES[style](cause)
    return f"Nothing to compare with, so the gate passes. {escaped}"


def as_text(comparison: Comparison) -> str:
    words = wording.describe(comparison, escapes.for_terminal)
    paragraphs = [
        "\n".join([*words.first_lines, *_advice(comparison, words)]),
        tables.lay_out(words.headers, words.rows, "text"),
        "\n".join(f"{name}: {fact}" for name, fact in words.facts.items()),
    ]
    return "\n\n".join(paragraphs)


def as_markdown(comparison: Comparison) -> str:
    words = wording.describe(comparison, escapes.for_markdown)
    paragraphs = [
        f"**{words.verdict}**: {words.headline}",
        *words.warnings,
        " ".join(_advice(comparison, words)),
        tables.lay_out(words.headers, words.rows, "markdown"),
        "\n".join(f"- **{name}:** {fact}" for name, fact in words.facts.items()),
    ]
    return "\n\n".join(paragraphs)


def as_json(comparison: Comparison) -> str:
    judgement, classes = comparison.judgement, comparison.classes
    fixed, broken = judgement.fixed_and_broken()

    def side(index: int, predictions: Predictions) -> dict[str, Any]:
        def by_seed(metric: Metric) -> dict[int, float]:
            return dict(zip(predictions.seeds, predictions.scores(metric).tolist(), strict=True))

        return {
            "ref": comparison.names[index],
            "run": comparison.results[index].name if comparison.results else None,
            "mean": float(predictions.scores(judgement.metric).mean()),
            "std": predictions.std(judgement.metric),
            "accuracies": by_seed("accuracy"),
            "balanced_accuracies": by_seed("balanced_accuracy"),
            "collapsed_seeds": gate.collapsed_seeds(predictions, judgement.metric),
        }

    def failure(reason: Failure) -> dict[str, Any]:
        name = None if reason.label is None else classes[reason.label]
        return {"kind": reason.kind, "class": name, "before": reason.before, "after": reason.after}

    def example(number: int) -> dict[str, str]:
        label, answer = wording.mistake(comparison, number)
        return {"source": comparison.sources[number], "label": label, "taken_for": answer}

    report = {
        "verdict": judgement.verdict,
        "difference": judgement.estimate.difference,
        "interval": judgement.estimate.interval(),
        "passes": judgement.passes,
        "failures": [failure(reason) for reason in judgement.failures],
        "metric": judgement.metric,
        **{
            str(metric): {"difference": estimate.difference, "interval": estimate.interval()}
            for metric, estimate in judgement.estimates.items()
        },
        "split": comparison.split,
        "margin": judgement.margin,
        "compared": "recipes" if judgement.seeds > 1 else "models",
        "seeds_needed": judgement.seeds_to_settle(),
        "base": side(0, judgement.base),
        "candidate": side(1, judgement.candidate),
        "changed": vars(comparison.changes) if comparison.changes else None,
        "data": vars(comparison.data_change) if comparison.data_change else None,
        "judged_examples": len(comparison.sources),
        "fixed": len(fixed),
        "broken": len(broken),
        "classes_moved": {classes[n]: change for n, change in judgement.moved_classes.items()},
        "examples": {
            title.lower().replace(" ", "_"): [example(number) for number in group]
            for title, group in wording.example_groups(comparison).items()
        },
    }
    return json.dumps(report, indent=2, default=lambda unset: None)


def _advice(comparison: Comparison, words: wording.Wording) -> list[str]:
    """Return the advice, and say if the gate passes. The warnings already say if it fails."""
    return [*words.advice, "The gate passes."] if comparison.judgement.passes else words.advice
