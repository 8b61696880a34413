"""Links into MLflow's UI."""

import json
from urllib.parse import quote, urlencode

from pipeline.tracking import local, views
from pipeline.verdict.predictions import Metric

MAX_COMPARED_RUNS = 50  # the page makes one request per run
MODE = {"workflowType": "machine_learning"}  # the default page is about LLM traces
NEWEST_FIRST = {"searchFilter": "", "orderByKey": "attributes.start_time", "orderByAsc": "false"}
ALL_ACTIVE = {"startTime": "ALL", "lifecycleFilter": "Active"}


def table_page(uri: str, experiment_id: str, sweep: str | None = None) -> str:
    """Return the path of the runs table: all the runs, or one sweep's in order of rank."""
    page = f"#/experiments/{experiment_id}/runs"
    if local.is_server(uri):
        return f"/{page}?{_query({'viewStateShareKey': sweep or views.SHARED_NAME})}"
    # `digitlab ui` chooses the columns itself. A browser sends it only the part before the #.
    if sweep:
        return f"/?sweep={sweep}{page}?{_query(views.by_rank(sweep) | ALL_ACTIVE)}"
    return f"/{page}?{_query(NEWEST_FIRST | ALL_ACTIVE)}"


def runs_page(experiment_ids: list[str], run_ids: list[str]) -> str:
    """Return the path of the page that compares these runs, or of a single run's page."""
    experiment_ids, run_ids = (list(dict.fromkeys(ids)) for ids in (experiment_ids, run_ids))
    if len(run_ids) == 1:
        return f"/#/experiments/{experiment_ids[0]}/runs/{run_ids[0]}?{_query({})}"
    lists = {"runs": run_ids[:MAX_COMPARED_RUNS], "experiments": experiment_ids}
    query = {key: json.dumps(ids, separators=(",", ":")) for key, ids in lists.items()}
    return f"/#/compare-runs?{_query(query)}"


def server_address(uri: str) -> str:
    """Return the URI without its query, which can hold a token."""
    return uri.partition("?")[0].rstrip("/")


def experiment_tags(experiment_id: str, metric: Metric) -> dict[str, str]:
    """Return the tags that lead to the runs table in a UI that digitlab does not serve."""
    shared_view = f"#/experiments/{experiment_id}/runs?"
    shared_view += _query({"viewStateShareKey": views.SHARED_NAME})
    return {
        "mlflow.note.content": f"[The runs, with their key figures]({shared_view})",
        "mlflow.experimentKind": "custom_model_development",
        **views.as_experiment_tag(views.SHARED_NAME, views.of_runs([], metric)),
    }


def _query(fields: dict[str, str]) -> str:
    return urlencode(MODE | fields, quote_via=quote)
