"""Format the line that `digitlab watch` prints after each run."""

from pipeline.results.comparison import Comparison
from pipeline.results.result import Result


def describe_run(result: Result, comparison: Comparison | None, seconds: float) -> str:
    """Name the run, its score, and the parameters in which it differs from the base."""
    accuracy = result.metrics["test_accuracy_mean"]
    line = f"{result.name}: test accuracy {accuracy:.2%} in {seconds:.1f} s"
    changes = comparison.changes if comparison else None
    if changes and changes.params:
        line += ", with " + ", ".join(f"{key} {new}" for key, (_, new) in changes.params.items())
    return line
