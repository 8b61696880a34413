"""Write the sentences that every format of a comparison's report shares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.errors import counted, listing
from pipeline.files import Array
from pipeline.report.phrases import (
    describe_preparation,
    no_better_than_guessing,
    score_name,
    seed_ranges,
)
from pipeline.results.comparison import Changes, Comparison
from pipeline.results.result import Result
from pipeline.verdict import gate
from pipeline.verdict.gate import MIN_SEEDS, Failure
from pipeline.verdict.judgement import read_interval
from pipeline.verdict.predictions import METRICS, Metric, Predictions

LISTED_EXAMPLES = 3
MAX_DECIMALS = 8

Escape = Callable[[str], str]


@dataclass(frozen=True)
class Wording:
    """A report's text. Any text from the user is already escaped for the format."""

    verdict: str
    headline: str
    warnings: list[str]  # gate failures, collapsed seeds, and models that only guess
    advice: list[str]
    headers: list[str]
    rows: list[list[str]]
    facts: dict[str, str]

    @property
    def first_lines(self) -> list[str]:
        return [f"{self.verdict}: {self.headline}", *self.warnings]


def describe(comparison: Comparison, escape: Escape, with_examples: bool = True) -> Wording:
    base, candidate = map(escape, comparison.names)
    judgement = comparison.judgement
    facts = _changes(comparison, comparison.changes, escape) if comparison.changes else {}
    facts |= _data(comparison, escape) | _effects(comparison, escape)
    if with_examples:
        facts |= _first_examples(comparison, escape)
    return Wording(
        verdict=judgement.verdict.capitalize(),
        headline=f"{candidate} against {base}, {_difference(comparison, judgement.metric)}",
        warnings=[
            *_gate_failures(comparison, escape),
            *_side_warnings(comparison, escape),
        ],
        advice=_advice(comparison),
        headers=["", base, candidate],
        rows=_rows(comparison, escape),
        facts=facts,
    )


def summarise(result: Result, comparison: Comparison | None, seconds: float) -> str:
    """Name the run, its score, and the parameters in which it differs from the base."""
    accuracy = result.metrics["test_accuracy_mean"]
    line = f"{result.name}: test accuracy {accuracy:.2%} in {seconds:.1f} s"
    changes = comparison.changes if comparison else None
    if changes and changes.params:
        line += ", with " + ", ".join(f"{key} {new}" for key, (_, new) in changes.params.items())
    return line


def _difference(comparison: Comparison, metric: Metric) -> str:
    estimate, margin = comparison.judgement.estimates[metric], comparison.judgement.margin
    low, high = estimate.interval()
    # Add decimals until rounding does not change the verdict, as printing -0.004 as 0.00 would.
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
    return [f"The gate fails: {listing(reasons, '; ')}."] if reasons else []


def _side_warnings(comparison: Comparison, escape: Escape) -> list[str]:
    judgement = comparison.judgement
    lines = []
    for name, side in zip(comparison.names, (judgement.base, judgement.candidate), strict=True):
        scores = dict(zip(side.seeds, side.scores(judgement.metric), strict=True))
        collapsed = gate.collapsed_seeds(side, judgement.metric)
        if collapsed:
            seeds = listing([f"seed {seed} collapsed to {scores[seed]:.2%}" for seed in collapsed])
            lines.append(f"In {escape(name)}, {seeds}. Its best has {max(scores.values()):.2%}.")
        if fault := no_better_than_guessing(side, judgement.metric):
            lines.append(f"The model of {escape(name)} {fault}.")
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
    return advice


def _how_to_settle(comparison: Comparison) -> str:
    judgement = comparison.judgement
    if judgement.seeds < MIN_SEEDS:
        remedy = "Set train.seeds to" if comparison.results else "Give"
        return (
            f"A verdict needs {MIN_SEEDS} seeds per side to tell a change from luck, and one side "
            f"has {judgement.seeds}. {remedy} {MIN_SEEDS} or more on both."
        )
    if gate.collapsed_seeds(judgement.candidate, judgement.metric):
        return "Make the training stable first, as with a lower learning rate."
    if seeds := judgement.seeds_to_settle():
        return f"About {seeds} seeds per side could settle it, if the difference holds."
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
        "seeds": listing(seed_ranges(side.seeds)),
    }


def _changes(comparison: Comparison, changes: Changes, escape: Escape) -> dict[str, str]:
    data = "as below" if comparison.data_change else f"outside the {comparison.split} split"
    details = {
        "parameters": ["as in the table"] if changes.params else [],
        "code": [escape(path) for path in changes.code],
        "data": [data] if changes.data else [],
        "libraries": [
            f"{escape(library)} {escape(str(old))} to {escape(str(new))}"
            for library, (old, new) in changes.libraries.items()
        ],
        "machine": [escape(key) for key in changes.machine],
    }
    changed = [f"{kind} ({listing(items)})" for kind, items in details.items() if items]
    unchanged = [kind for kind, items in details.items() if not items]
    return {
        "Changed": "; ".join(changed) or "nothing",
        "Unchanged": ", ".join(unchanged) or "nothing",
    }


def _data(comparison: Comparison, escape: Escape) -> dict[str, str]:
    if comparison.results is None or comparison.split is None:
        return {}
    old, new = (result.provenance.data for result in comparison.results)
    facts, details = {}, []
    if change := comparison.data_change:
        details.append(
            f"{change.added:,} added, {change.removed:,} removed and "
            f"{change.relabelled:,} relabelled"
        )
        renamed = [f"{escape(was)} to {escape(now)}" for was, now in change.renamed_classes.items()]
        for verb, classes in (
            ("added", list(map(escape, change.added_classes))),
            ("removed", list(map(escape, change.removed_classes))),
            ("renamed", renamed),
        ):
            if classes:
                details.append(f"classes {verb}: {listing(classes)}")
    before, after = describe_preparation(old.preparation), describe_preparation(new.preparation)
    if before != after:
        details.append(f"was {before}, and is now {after}")
    if new.dropped_copies:
        copies = counted(new.dropped_copies, "copy", "copies")
        details.append(f"{copies} of scored examples left out of training")
    if details:
        facts["Data"] = "; ".join(details)

    if change:
        sizes = " and ".join(f"{data.splits[comparison.split].count:,}" for data in (old, new))
        facts["Judged on"] = (
            f"the {len(comparison.sources):,} {comparison.split} examples that both scored (of "
            f"{sizes}) and neither trained on, by the labels of {escape(comparison.names[1])}"
        )
    return facts


def _effects(comparison: Comparison, escape: Escape) -> dict[str, str]:
    judgement = comparison.judgement
    fixed, broken = judgement.fixed_and_broken()
    examples = f"{len(fixed):,} fixed and {len(broken):,} broken"
    if judgement.seeds > 1:
        examples += " (by most seeds)"

    moves = judgement.moved_classes
    largest_first = sorted(moves, key=lambda label: -abs(moves[label]))
    classes = [f"{escape(comparison.classes[n])} ({_points(moves[n])})" for n in largest_first]
    if_none = "none beyond chance" if judgement.seeds >= MIN_SEEDS else "too few seeds to tell"
    return {
        "Other metric": _difference(comparison, _other_metric(judgement.metric)),
        "Examples": f"{examples}, of {len(judgement.base.labels):,}",
        "Classes that moved": listing(classes) or if_none,
    }


def _first_examples(comparison: Comparison, escape: Escape) -> dict[str, str]:
    facts = {}
    for title, group in example_groups(comparison).items():
        named = [_describe_example(comparison, n, escape) for n in group[:LISTED_EXAMPLES]]
        if named:
            facts[title] = listing(named, total=len(group))
    return facts


def example_groups(comparison: Comparison) -> dict[str, Array]:
    fixed, broken = comparison.judgement.fixed_and_broken()
    return {"Fixed": fixed, "Broken": broken, "Wrong in both": comparison.judgement.still_wrong()}


def mistake(comparison: Comparison, example: int) -> tuple[str, str]:
    """Return an example's class and its usual wrong answer, which is the base's if now fixed."""
    judgement = comparison.judgement
    label = judgement.candidate.labels[example]
    is_fixed = np.mean(judgement.candidate.predicted[:, example] == label) > 0.5
    side = judgement.base if is_fixed else judgement.candidate
    answers = side.predicted[:, example]
    answer = np.bincount(answers[answers != label]).argmax()
    return comparison.classes[label], comparison.classes[answer]


def _describe_example(comparison: Comparison, example: int, escape: Escape) -> str:
    truth, answer = map(escape, mistake(comparison, example))
    return f"{escape(comparison.sources[example])} ({truth}, taken for {answer})"


def _other_metric(metric: Metric) -> Metric:
    return next(other for other in METRICS if other != metric)


def _points(fraction: float, decimals: int = 2) -> str:
    return f"{100 * fraction:+z.{decimals}f}"
