"""Build the page's table of classes, with each one's change in recall and its confusions."""

from dataclasses import dataclass

import numpy as np

from pipeline.results.comparison import Comparison

LISTED_CONFUSIONS = 3


@dataclass(frozen=True)
class Confusion:
    """The mean number of a class's examples that a seed predicts as one other class."""

    answer: str
    before: float
    after: float


@dataclass(frozen=True)
class ClassRow:
    label: int
    name: str
    examples: int
    before: float  # recall
    after: float
    has_moved: bool  # whether the change is beyond chance
    grown: list[Confusion]


def rows(comparison: Comparison) -> list[ClassRow]:
    """Return a row for each class that has examples, with the largest drop in recall first."""
    judgement, names = comparison.judgement, comparison.classes
    old, new = (
        side.confusion(len(names)) / len(side.seeds)
        for side in (judgement.base, judgement.candidate)
    )
    growth = new - old
    np.fill_diagonal(growth, 0)
    sizes = np.bincount(judgement.base.labels)

    table = []
    for label in np.flatnonzero(sizes).tolist():
        most_grown = np.argsort(-growth[label], kind="stable")[:LISTED_CONFUSIONS]
        grown = [
            Confusion(names[answer], old[label, answer], new[label, answer])
            for answer in most_grown
            if growth[label, answer] > 0
        ]
        before, after = old[label, label] / sizes[label], new[label, label] / sizes[label]
        has_moved = label in judgement.moved_classes
        table.append(ClassRow(label, names[label], sizes[label], before, after, has_moved, grown))
    return sorted(table, key=lambda row: round(row.after - row.before, 9))
