"""digitlab ui: open MLflow on the runs table, or on a comparison."""

from collections.abc import Callable
from pathlib import Path

from pipeline import project
from pipeline.commands import references
from pipeline.commands.log import log_reference
from pipeline.results.result import RECORD
from pipeline.tracking import links, ui


def show(root: Path, names: list[str], port: int | None, on_ready: Callable[[str], None]) -> None:
    """Log these results, or else the workspace's, and give the page's address to `on_ready`."""
    compared = [references.resolve(root, name) for name in names]
    with references.open_store(root) as store:
        if compared:
            run_ids = [log_reference(root, store, reference) for reference in compared]
            experiments = [store.client.get_run(run_id).info.experiment_id for run_id in run_ids]
            page = links.comparison_page(experiments, run_ids)
        else:
            if (root / project.RESULTS / RECORD).exists():
                log_reference(root, store, references.resolve(root, references.WORKSPACE))
            page = links.table_page(store.experiment_id)
    ui.serve(store.uri, page, port, on_ready)
