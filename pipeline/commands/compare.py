"""digitlab compare: is the candidate better or worse than the base?"""

from dataclasses import replace
from pathlib import Path

from pipeline import params, project
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem, UnusableBase, UnusableResult
from pipeline.refs import references
from pipeline.refs.references import Reference
from pipeline.results import git
from pipeline.results.comparison import Comparison, of_results
from pipeline.results.result import RECORD
from pipeline.results.snapshot import Snapshot
from pipeline.tracking import tags
from pipeline.verdict.judgement import MARGIN, judge
from pipeline.verdict.predictions import Metric

SHOWN_DIGITS = 10  # how much of a commit's hash is shown


def compare(
    base: str, candidate: str, split: str, metric: Metric | None, margin_points: float, paired: bool
) -> Comparison:
    """`metric` overrides `review.metric`. `paired` is for files: a project's seeds always are."""
    if not 0 <= margin_points <= 100:
        raise Problem(f"--margin is {margin_points}. Give points, from 0 to 100.")
    margin = margin_points / 100
    if metric is None:
        root = project.try_find_root()
        metric = params.load(root).review.metric if root else "accuracy"
    if _is_file_name(base) or _is_file_name(candidate):
        return _compare_files(base, candidate, metric, margin, paired)

    root = project.find_root()
    new = references.resolve_current(root, candidate)
    try:
        old = references.resolve_current(root, base)
    except UnusableResult as problem:
        raise UnusableBase(str(problem)) from problem
    return review(root, old, new, metric, split, margin)


def review(
    root: Path,
    old: Reference,
    new: Reference,
    metric: Metric,
    split: str = "test",
    margin: float = MARGIN,
) -> Comparison:
    compared = of_results((old.name, new.name), (old.result, new.result), metric, split, margin)
    compared = replace(compared, commits=(_describe_commit(old), _describe_commit(new)))
    dataset = Dataset.try_load(root / project.DATASET)
    if dataset is None or dataset.info.splits[split] != new.result.provenance.data.splits[split]:
        return compared
    return replace(compared, pictures=dataset.pictures(split)[compared.rows])


def _describe_commit(reference: Reference) -> str:
    place = reference.place
    if not isinstance(place, Snapshot):
        commit = tags.holding_commit(place.data.tags)
    elif place.commit:
        commit = place.commit
    else:
        commit = git.commit_of(place.root, "HEAD")
        record = f"{project.RESULTS}/{RECORD}"
        if commit and Snapshot(place.root, commit).read(record) != place.read(record):
            return f"not committed, on top of {commit[:SHOWN_DIGITS]}"
    return commit[:SHOWN_DIGITS] if commit else "not committed"


def _is_file_name(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv"))


def _compare_files(
    base: str, candidate: str, metric: Metric, margin: float, paired: bool
) -> Comparison:
    for name in (base, candidate):
        if not Path(name).is_file():
            raise Problem(f"{name} is not a file. Give two CSV files of predictions, or two REFs.")
    from pipeline.results import prediction_files

    old, new, classes, sources = prediction_files.read_pair(Path(base), Path(candidate))
    judgement = judge(old, new, metric, margin, paired)
    return Comparison((base, candidate), classes, judgement, sources)
