"""digitlab compare: is the candidate better or worse than the base?"""

from dataclasses import dataclass
from pathlib import Path

from pipeline import params, project
from pipeline.commands import references
from pipeline.commands.references import Reference
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem, UnusableBase, UnusableResult
from pipeline.files import Array
from pipeline.results import comparison
from pipeline.results.comparison import Comparison
from pipeline.verdict.judgement import judge
from pipeline.verdict.predictions import Metric


@dataclass(frozen=True)
class Options:
    split: str
    margin_points: float
    metric: Metric | None  # None for the project's `review.metric`
    paired: bool  # for files. A project's equal seeds are always paired

    def __post_init__(self) -> None:
        if not 0 <= self.margin_points <= 100:
            raise Problem(f"--margin is {self.margin_points}. Give points, from 0 to 100.")


def compare(base: str, candidate: str, options: Options) -> tuple[Comparison, Array | None]:
    """The comparison, and the compared examples' pictures if the workspace has them."""
    if _is_file_name(base) or _is_file_name(candidate):
        return _compare_files(base, candidate, options), None

    root = project.find_root()
    new = _resolve_current(root, candidate)
    try:
        old = _resolve_current(root, base)
    except UnusableResult as problem:
        raise UnusableBase(str(problem)) from problem
    compared = comparison.of_results(
        (old.name, new.name),
        (old.result, new.result),
        options.metric or params.load(root).review.metric,
        options.split,
        options.margin_points / 100,
    )

    dataset = Dataset.try_load(root / project.DATASET)
    scored = new.result.provenance.data.splits[options.split]
    if dataset is None or dataset.info.splits[options.split] != scored:
        return compared, None
    return compared, dataset.pictures(options.split)[compared.rows]


def _resolve_current(root: Path, name: str) -> Reference:
    reference = references.resolve(root, name)
    references.require_current(reference)
    return reference


def _is_file_name(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv"))


def _compare_files(base: str, candidate: str, options: Options) -> Comparison:
    for name in (base, candidate):
        if not Path(name).is_file():
            raise Problem(f"{name} is not a file. Give two CSV files of predictions, or two REFs.")
    from pipeline.results import prediction_files

    metric = options.metric
    if metric is None:
        root = project.try_find_root()
        metric = params.load(root).review.metric if root else "accuracy"
    old, new, classes, sources = prediction_files.read_pair(Path(base), Path(candidate))
    judgement = judge(old, new, metric, options.margin_points / 100, options.paired)
    return Comparison((base, candidate), classes, judgement, sources)
