"""What every report of a comparison says, whatever its format."""

from collections.abc import Callable
from dataclasses import dataclass

from pipeline.results.comparison import Comparison
from pipeline.verdict import interval
from pipeline.verdict.predictions import Predictions

MAX_LISTED = 5  # classes or files, before "and N more"

Escape = Callable[[str], str]


@dataclass(frozen=True)
class Wording:
    """Users' text in it has already been escaped for the format."""

    verdict: str
    headline: str
    advice: list[str]
    headers: list[str]
    rows: list[list[str]]
    facts: dict[str, str]


def describe(comparison: Comparison, escape: Escape) -> Wording:
    base, candidate = map(escape, comparison.names)
    low, high = comparison.estimate.interval()
    headline = (
        f"{candidate} against {base}, {_points(comparison.estimate.difference)} points of "
        f"{comparison.split} accuracy (95% interval {_points(low)} to {_points(high)})"
    )
    return Wording(
        verdict=comparison.verdict.capitalize(),
        headline=headline,
        advice=_advice(comparison),
        headers=["", base, candidate],
        rows=_rows(comparison, escape),
        facts=_changes(comparison, escape) | _effects(comparison, escape),
    )


def _advice(comparison: Comparison) -> list[str]:
    advice = []
    has_one_seed = comparison.estimate.seeds == 1
    if comparison.verdict == "equivalent":
        advice.append(f"Any difference is within the margin of {100 * comparison.margin:g} points.")
    elif comparison.seeds_needed:
        seeds = comparison.seeds_needed
        advice.append(f"About {seeds} seeds a side could settle it, if the difference holds.")
    elif comparison.verdict == "inconclusive" and not has_one_seed:
        split = comparison.split
        advice.append(f"More seeds are unlikely to settle it: that needs more {split} examples.")

    if has_one_seed:
        return [
            *advice,
            "With one seed on a side, only these two models were compared, not their recipes.",
            "Set train.seeds to 5 on both sides to compare the recipes.",
        ]
    kind = "paired" if interval.paired_seeds(*comparison.predictions) else "unpaired"
    return [*advice, f"The interval covers the noise of {kind} seeds and the sample of examples."]


def _rows(comparison: Comparison, escape: Escape) -> list[list[str]]:
    rows = []
    for key, (old, new) in comparison.changes.params.items():
        rows.append([escape(key), escape(str(old)), escape(str(new))])
    base, candidate = (_scores(side, comparison.split) for side in comparison.predictions)
    return rows + [[name, base[name], candidate[name]] for name in base]


def _scores(predictions: Predictions, split: str) -> dict[str, str]:
    seeds, std = predictions.seeds, predictions.accuracy_std
    return {
        f"{split} accuracy, mean": f"{predictions.accuracies.mean():.2%}",
        "SD over seeds, points": "unknown" if std is None else f"{100 * std:.2f}",
        "kept model": f"{predictions.accuracies[0]:.2%}",
        "seeds": f"{seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else str(seeds[0]),
    }


def _changes(comparison: Comparison, escape: Escape) -> dict[str, str]:
    changes = comparison.changes
    details = {
        "parameters": ["as in the table"] if changes.params else [],
        "code": [escape(path) for path in changes.code],
        "data": [f"outside the {comparison.split} split"] if changes.data else [],
        "libraries": [
            f"{escape(library)} {escape(str(old))} to {escape(str(new))}"
            for library, (old, new) in changes.libraries.items()
        ],
        "machine": [escape(key) for key in changes.machine],
    }
    changed = [f"{kind} ({_listing(items)})" for kind, items in details.items() if items]
    unchanged = [kind for kind, items in details.items() if not items]
    return {
        "Changed": "; ".join(changed) or "nothing",
        "Unchanged": ", ".join(unchanged) or "nothing",
    }


def _effects(comparison: Comparison, escape: Escape) -> dict[str, str]:
    examples = f"{len(comparison.fixed):,} fixed and {len(comparison.broken):,} broken"
    if comparison.estimate.seeds > 1:
        examples += " (by most seeds)"
    moves = {name: change.difference for name, change in comparison.moved_classes.items()}
    largest_first = sorted(moves, key=lambda name: -abs(moves[name]))
    classes = [f"{escape(name)} ({_points(moves[name])})" for name in largest_first]
    return {
        "Examples": f"{examples}, of {len(comparison.predictions[0].labels):,}",
        "Classes that moved": _listing(classes) or "none beyond chance",
    }


def _points(fraction: float) -> str:
    return f"{100 * fraction:+z.2f}"


def _listing(items: list[str]) -> str:
    text = ", ".join(items[:MAX_LISTED])
    if len(items) > MAX_LISTED:
        text += f" and {len(items) - MAX_LISTED} more"
    return text
