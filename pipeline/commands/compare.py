"""digitlab compare: is the candidate better or worse than the base?"""

from pathlib import Path

from pipeline import project
from pipeline.commands import references
from pipeline.commands.references import Reference
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem
from pipeline.files import Array
from pipeline.results import comparison
from pipeline.results.comparison import Comparison
from pipeline.verdict.interval import MARGIN


def compare(
    root: Path, base: str, candidate: str, split: str, margin_points: float
) -> tuple[Comparison, Array | None]:
    """The comparison, and the split's pictures if the workspace has them."""
    if not 0 <= margin_points <= 100:
        raise Problem(f"--margin is {margin_points}. Give points of accuracy, from 0 to 100.")
    pair = references.resolve(root, base), references.resolve(root, candidate)
    compared = compare_references(*pair, split, margin_points / 100)

    dataset = Dataset.try_load(root / project.DATASET)
    scored = compared.results[0].provenance.data.splits[split]
    if dataset is None or dataset.info.splits[split] != scored:
        return compared, None
    return compared, dataset.pictures(split)


def compare_references(
    base: Reference, candidate: Reference, split: str = "test", margin: float = MARGIN
) -> Comparison:
    references.require_current(base)
    references.require_current(candidate)
    names, results = (base.name, candidate.name), (base.result, candidate.result)
    return comparison.compare(names, results, split, margin)
