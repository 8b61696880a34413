"""digitlab runs: every finished run, the best on validation first."""

from pathlib import Path

from pipeline.commands import references
from pipeline.report.rankings import RunRow
from pipeline.tracking import tags

RANKED_BY = "validation_accuracy_mean"


def rank(root: Path) -> list[RunRow]:
    if not references.has_store(root):
        return []
    with references.open_store(root) as store:
        rows = [
            RunRow(
                run_id=run.info.run_id,
                name=run.info.run_name,
                params=run.data.params,
                metrics=run.data.metrics,
                commit=tags.holding_commit(run.data.tags) or "",
            )
            for run in store.search("attributes.status = 'FINISHED'")
            if RANKED_BY in run.data.metrics
        ]
    return sorted(rows, key=lambda row: row.metrics[RANKED_BY], reverse=True)
