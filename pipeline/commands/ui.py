"""digitlab ui: open MLflow on the runs table, on a sweep, or on a comparison and its verdict."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pipeline import files
from pipeline.commands import compare
from pipeline.commands.log import log_reference
from pipeline.errors import Problem, UnusableResult
from pipeline.refs import references
from pipeline.refs.references import Reference
from pipeline.report import wording
from pipeline.report.page import document
from pipeline.tracking import links, local, tables, tags, ui
from pipeline.tracking.store import Store

VERDICT_FILE = f"{local.FOLDER}/verdict.html"

OnReady = Callable[[list[str]], None]  # gets the addresses, and opens the first

log = logging.getLogger(__name__)


def show(root: Path, names: list[str], port: int | None, on_ready: OnReady) -> None:
    """Pass the pages' addresses to `on_ready`. If the store has no server, serve until Ctrl-C."""
    sweep = names[0] if len(names) == 1 and tags.is_sweep_name(names[0]) else None
    compared = [] if sweep else [references.resolve_current(root, name) for name in names]

    with references.open_store(root) as store:
        mlflow_page = _runs_page(root, store, compared) if compared else _table(root, store, sweep)
        server = links.server_address(store.uri) if local.is_server(store.uri) else ""
        verdict = _verdict(root, store, compared, server + mlflow_page)

        if server and verdict:
            files.write(root, {VERDICT_FILE: verdict.encode()})
            on_ready([(root / VERDICT_FILE).as_uri(), server + mlflow_page])
        elif server:
            on_ready([server + mlflow_page])
        else:
            pages = [ui.VERDICT_PAGE, mlflow_page] if verdict else [mlflow_page]
            ui.serve(store, verdict, port, lambda here: on_ready([here + one for one in pages]))


def _runs_page(root: Path, store: Store, compared: list[Reference]) -> str:
    run_ids = [log_reference(root, store, reference) for reference in compared]
    experiments = [store.client.get_run(run_id).info.experiment_id for run_id in run_ids]
    return links.runs_page(experiments, run_ids)


def _table(root: Path, store: Store, sweep: str | None) -> str:
    if sweep is None:
        with suppress(UnusableResult):  # the other runs are still worth seeing
            log_reference(root, store, references.resolve(root, references.WORKSPACE))
    elif not tables.has_sweep(store, sweep):
        raise Problem(
            f"The experiment {store.name} has no finished sweep named {sweep}. "
            "Repeat the sweep's command, which resumes where it stopped."
        )
    return tables.share(store, sweep)


def _verdict(root: Path, store: Store, compared: list[Reference], link: str) -> str | None:
    """Return the HTML report, if there are exactly two results and they can be compared."""
    if len(compared) != 2:
        return None
    try:
        comparison = compare.review(root, compared[0], compared[1], store.metric)
    except Problem as problem:
        log.info(f"There is no verdict. {problem}")
        return None
    log.info("\n".join(wording.describe(comparison, str).first_lines))
    return document.render(comparison, mlflow_link=link)
