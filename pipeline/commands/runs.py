"""digitlab runs: rank the finished runs, grouped by the examples that they were scored on."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline import files, params
from pipeline.data.dataset import SCORED
from pipeline.errors import Problem
from pipeline.refs import references
from pipeline.report.rankings import RunRow
from pipeline.results import scoring
from pipeline.tracking import lookup, tags
from pipeline.verdict.predictions import Metric

if TYPE_CHECKING:
    from mlflow.entities import Run


def rank(root: Path) -> tuple[list[RunRow], Metric]:
    """Return the ranked rows and their metric. The newest run's group comes first."""
    metric = params.load(root).review.metric
    if not references.has_store(root):
        return [], metric
    with references.open_store(root) as store:
        finished = store.search("attributes.status = 'FINISHED'")
        runs = [run for run in finished if "validation_accuracy_mean" in run.data.metrics]
        scored_on = _describe_scored_examples(runs)
        rows = [_to_row(run, metric, scored_on[_data_digest(run)]) for run in runs]

    groups = list(dict.fromkeys(row.scored_on for row in reversed(rows)))
    rows.sort(key=lambda row: row.metrics.get(f"validation_{metric}_mean", -1), reverse=True)
    return sorted(rows, key=lambda row: groups.index(row.scored_on)), metric


def _to_row(run: "Run", metric: Metric, scored_on: str) -> RunRow:
    metrics = run.data.metrics
    if f"validation_{metric}_mean" not in metrics:  # the run was logged without this metric
        with suppress(Problem):
            metrics = scoring.count_metrics(lookup.read_result(run))
    return RunRow(
        run_id=run.info.run_id,
        name=run.info.run_name,
        params={key: str(value) for key, value in params.with_defaults(run.data.params).items()},
        metrics=metrics,
        commit=tags.holding_commit(run.data.tags) or "",
        scored_on=scored_on,
    )


def _describe_scored_examples(runs: list["Run"]) -> dict[str, str]:
    """Describe the scored examples of each data digest. The training split is ignored."""
    by_splits: dict[str, str] = {}
    descriptions: dict[str, str] = {}
    for run in runs:
        if _data_digest(run) in descriptions:
            continue
        with suppress(Problem):  # another run of this data may still have its files
            data = lookup.read_result(run).provenance.data
            digest = files.combine({split: data.splits[split].digest for split in SCORED})
            counts = " and ".join(f"{data.splits[split].count:,} {split}" for split in SCORED)
            description = by_splits.setdefault(
                digest, f"{data.name}, {counts} examples ({digest[:6]})"
            )
            descriptions[_data_digest(run)] = description
    return {digest: f"data {digest[:6]}" for digest in map(_data_digest, runs)} | descriptions


def _data_digest(run: "Run") -> str:
    return str(run.data.tags.get(tags.DATA_DIGEST, ""))
