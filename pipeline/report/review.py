"""A comparison, with what a report can show besides if it comes from a project."""

from dataclasses import dataclass

from pipeline.files import Array
from pipeline.results.comparison import Comparison


@dataclass(frozen=True)
class Review:
    comparison: Comparison
    commits: tuple[str, str] | None = None  # where the base's and the candidate's results are
    pictures: Array | None = None  # of the judged examples, if the workspace has them
