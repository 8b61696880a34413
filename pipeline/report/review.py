"""A comparison, with the commits and pictures that a project can add to its report."""

from dataclasses import dataclass

from pipeline.files import Array
from pipeline.results.comparison import Comparison


@dataclass(frozen=True)
class Review:
    comparison: Comparison
    commits: tuple[str, str] | None = None  # the commits of the base's and the candidate's results
    pictures: Array | None = None  # of the judged examples, if the workspace has them
