"""What `digitlab watch` says after a save."""

from dataclasses import dataclass, field

from pipeline.report import wording
from pipeline.results.comparison import Comparison
from pipeline.results.result import Result


@dataclass(frozen=True)
class Round:
    result: Result | None = None
    comparison: Comparison | None = None
    faults: list[str] = field(default_factory=list)
    seconds: float = 0


def describe_run(finished: Round) -> str | None:
    """What was trained."""
    if finished.result is None:
        return None
    accuracy = finished.result.metrics["test_accuracy_mean"]
    line = f"{finished.result.name}: test accuracy {accuracy:.2%} in {finished.seconds:.1f} s"
    changes = finished.comparison.changes if finished.comparison else None
    if changes and changes.params:
        line += ", with " + ", ".join(f"{key} {new}" for key, (_, new) in changes.params.items())
    return line


def verdict_lines(finished: Round) -> list[str]:
    return wording.describe(finished.comparison, str).first_lines if finished.comparison else []
