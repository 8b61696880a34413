"""Is this change really better? digitlab's verdict, for predictions from any framework.

>>> import digitlab
>>> result = digitlab.compare(base, candidate, labels)
>>> print(result)
>>> assert result.passes
"""

from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from _digitlab_path import own_package_first

with own_package_first():
    from pipeline.errors import BadArrays
    from pipeline.report.comparison import as_text
    from pipeline.results.comparison import Comparison
    from pipeline.verdict.arrays import to_predictions
    from pipeline.verdict.judgement import MARGIN, judge
    from pipeline.verdict.predictions import METRICS, Metric

__all__ = ["Verdict", "compare"]


@dataclass(frozen=True)
class Verdict:
    """The outcome of `compare`. Printing it gives the whole report."""

    verdict: str  # "better", "worse", "equivalent" or "inconclusive"
    difference: float  # the candidate's mean score minus the base's, as a fraction
    interval: tuple[float, float]  # the 95% interval of that difference
    passes: bool  # whether the candidate passes the gate
    report: str = field(repr=False)

    def __str__(self) -> str:
        return self.report


def compare(
    base: ArrayLike,
    candidate: ArrayLike,
    labels: ArrayLike,
    *,
    metric: Metric = "accuracy",
    margin: float = MARGIN,
    paired: bool = False,
) -> Verdict:
    """Judge a candidate against a base, allowing for the luck of seeds and of examples.

    Args:
        base: Predicted classes, as whole numbers or text, in the shape (seeds, examples).
        candidate: The same for the candidate. Its first row is the model that would be kept.
        labels: The true classes, in the shape (examples,).
        metric: "accuracy" or "balanced_accuracy".
        margin: A difference too small to matter, as a fraction.
        paired: Whether row n of both sides was trained with the same seed.

    Raises:
        ValueError: For a wrong shape or value. The message names the remedy.
    """
    if metric not in METRICS:
        raise BadArrays(f"metric is {metric!r}. Choose from: {', '.join(METRICS)}.")
    if not 0 <= margin <= 1:
        raise BadArrays(f"margin is {margin}. Give a fraction, such as 0.0025 for 0.25 points.")
    old, new, classes = to_predictions(base, candidate, labels)
    judgement = judge(old, new, metric, margin, paired)
    examples = [f"example {number}" for number in range(len(old.labels))]
    comparison = Comparison(("base", "candidate"), classes, judgement, examples)
    return Verdict(
        verdict=judgement.verdict,
        difference=judgement.estimate.difference,
        interval=judgement.estimate.interval(),
        passes=judgement.passes,
        report=as_text(comparison),
    )
