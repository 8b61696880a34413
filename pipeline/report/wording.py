"""What every report of a comparison says, whatever its format."""

from collections.abc import Callable
from dataclasses import dataclass

from pipeline.results.comparison import Changes, Comparison
from pipeline.verdict import gate
from pipeline.verdict.gate import MIN_SEEDS, Failure
from pipeline.verdict.judgement import read_interval
from pipeline.verdict.predictions import METRICS, Metric, Predictions

MAX_LISTED = 5  # classes, seeds or files, before "and N more"
MAX_DECIMALS = 8

Escape = Callable[[str], str]


@dataclass(frozen=True)
class Wording:
    """Users' text in it has already been escaped for the format."""

    verdict: str
    headline: str
    warnings: list[str]  # why the gate fails, and which seeds collapsed
    advice: list[str]
    headers: list[str]
    rows: list[list[str]]
    facts: dict[str, str]

    @property
    def first_lines(self) -> list[str]:
        return [f"{self.verdict}: {self.headline}", *self.warnings]


def describe(comparison: Comparison, escape: Escape) -> Wording:
    base, candidate = map(escape, comparison.names)
    judgement = comparison.judgement
    facts = _changes(comparison.changes, comparison.split, escape) if comparison.changes else {}
    return Wording(
        verdict=judgement.verdict.capitalize(),
        headline=f"{candidate} against {base}, {_difference(comparison, judgement.metric)}",
        warnings=_gate_failures(comparison, escape) + _collapses(comparison, escape),
        advice=_advice(comparison),
        headers=["", base, candidate],
        rows=_rows(comparison, escape),
        facts=facts | _effects(comparison, escape),
    )


def score_name(metric: Metric, split: str | None) -> str:
    name = metric.replace("_", " ")
    return f"{split} {name}" if split else name


def _difference(comparison: Comparison, metric: Metric) -> str:
    estimate, margin = comparison.judgement.estimates[metric], comparison.judgement.margin
    low, high = estimate.interval()
    # Rounding must not change what the interval says, as -0.004 printed as 0.00 would.
    decimals = 2
    while decimals < MAX_DECIMALS:
        shown = round(low, decimals + 2), round(high, decimals + 2)
        if read_interval(*shown, margin) == read_interval(low, high, margin):
            break
        decimals += 1
    score = score_name(metric, comparison.split)
    return (
        f"{_points(estimate.difference, decimals)} points of {score} "
        f"(95% interval {_points(low, decimals)} to {_points(high, decimals)})"
    )


def _gate_failures(comparison: Comparison, escape: Escape) -> list[str]:
    def explain(failure: Failure) -> str:
        fall = f"from {failure.before:.2%} to {failure.after:.2%}"
        name = "" if failure.label is None else escape(comparison.classes[failure.label])
        return {
            "worse": "the candidate is worse",
            "mean": f"the mean fell {fall}, which the base's noise does not explain",
            "kept_model": f"the kept model fell {fall}, which the base's noise does not explain",
            "class": f"class {name} is lost, as its recall fell {fall}",
            "class_in_kept_model": f"the kept model lost class {name}, as its recall fell {fall}",
        }[failure.kind]

    reasons = [explain(failure) for failure in comparison.judgement.failures]
    return [f"The gate fails: {_listing(reasons, '; ')}."] if reasons else []


def _collapses(comparison: Comparison, escape: Escape) -> list[str]:
    judgement = comparison.judgement
    lines = []
    for name, side in zip(comparison.names, (judgement.base, judgement.candidate), strict=True):
        scores = dict(zip(side.seeds, side.scores(judgement.metric), strict=True))
        collapsed = gate.collapsed_seeds(side, judgement.metric)
        if collapsed:
            seeds = _listing([f"seed {seed} collapsed to {scores[seed]:.2%}" for seed in collapsed])
            lines.append(f"In {escape(name)}, {seeds}. Its best has {max(scores.values()):.2%}.")
    return lines


def _advice(comparison: Comparison) -> list[str]:
    judgement = comparison.judgement
    if judgement.verdict == "equivalent":
        advice = [f"Any difference is within the margin of {100 * judgement.margin:g} points."]
    elif judgement.verdict == "inconclusive":
        advice = [_how_to_settle(comparison)]
    else:
        advice = []
    if judgement.seeds >= MIN_SEEDS:
        kind = "paired" if judgement.paired else "unpaired"
        advice.append(f"The interval covers the noise of {kind} seeds and the sample of examples.")
    if judgement.passes:
        advice.append("The gate passes.")
    return advice


def _how_to_settle(comparison: Comparison) -> str:
    judgement = comparison.judgement
    if judgement.seeds < MIN_SEEDS:
        remedy = "Set train.seeds to" if comparison.results else "Give"
        return (
            f"A verdict needs {MIN_SEEDS} seeds a side to tell a change from luck, and one side "
            f"has {judgement.seeds}. {remedy} {MIN_SEEDS} or more on both."
        )
    if gate.collapsed_seeds(judgement.candidate, judgement.metric):
        return "Make the training stable first, as with a lower learning rate."
    if seeds := judgement.seeds_to_settle():
        return f"About {seeds} seeds a side could settle it, if the difference holds."
    examples = f"{comparison.split} examples" if comparison.split else "examples"
    return f"More seeds are unlikely to settle it: that needs more {examples}."


def _rows(comparison: Comparison, escape: Escape) -> list[list[str]]:
    rows = []
    if comparison.changes:
        for key, (old, new) in comparison.changes.params.items():
            rows.append([escape(key), escape(str(old)), escape(str(new))])
    base = _scores(comparison, comparison.judgement.base)
    candidate = _scores(comparison, comparison.judgement.candidate)
    return rows + [[name, base[name], candidate[name]] for name in base]


def _scores(comparison: Comparison, side: Predictions) -> dict[str, str]:
    metric = comparison.judgement.metric
    other = _other_metric(metric)
    scores, std = side.scores(metric), side.std(metric)
    return {
        f"{score_name(metric, comparison.split)}, mean": f"{scores.mean():.2%}",
        "SD over seeds, points": "unknown" if std is None else f"{100 * std:.2f}",
        "kept model": f"{scores[0]:.2%}",
        f"{score_name(other, None)}, mean": f"{side.scores(other).mean():.2%}",
        "seeds": _seed_list(side.seeds),
    }


def _seed_list(seeds: list[int]) -> str:
    is_range = len(seeds) > 1 and seeds[-1] - seeds[0] == len(seeds) - 1
    return f"{seeds[0]} to {seeds[-1]}" if is_range else _listing([str(seed) for seed in seeds])


def _changes(changes: Changes, split: str | None, escape: Escape) -> dict[str, str]:
    details = {
        "parameters": ["as in the table"] if changes.params else [],
        "code": [escape(path) for path in changes.code],
        "data": [f"outside the {split} split"] if changes.data else [],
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
    judgement = comparison.judgement
    fixed, broken = judgement.fixed_and_broken()
    examples = f"{len(fixed):,} fixed and {len(broken):,} broken"
    if judgement.seeds > 1:
        examples += " (by most seeds)"

    moves = judgement.moved_classes()
    largest_first = sorted(moves, key=lambda label: -abs(moves[label]))
    classes = [f"{escape(comparison.classes[n])} ({_points(moves[n])})" for n in largest_first]
    if_none = "none beyond chance" if judgement.seeds >= MIN_SEEDS else "too few seeds to tell"
    return {
        "Other metric": _difference(comparison, _other_metric(judgement.metric)),
        "Examples": f"{examples}, of {len(judgement.base.labels):,}",
        "Classes that moved": _listing(classes) or if_none,
    }


def _other_metric(metric: Metric) -> Metric:
    return next(other for other in METRICS if other != metric)


def _points(fraction: float, decimals: int = 2) -> str:
    return f"{100 * fraction:+z.{decimals}f}"


def _listing(items: list[str], separator: str = ", ") -> str:
    text = separator.join(items[:MAX_LISTED])
    if len(items) > MAX_LISTED:
        text += f" and {len(items) - MAX_LISTED} more"
    return text
