"""Links into MLflow's UI, and the columns that its runs table opens with."""

import json
from urllib.parse import quote, urlencode

from pipeline.tracking import local

HOST = "127.0.0.1"
USUAL_PORT = 5000
METRIC_COLUMNS = ("test_error_pct_mean", "validation_error_pct_mean")
PARAM_COLUMNS = ("train.learning_rate", "train.batch_size", "train.steps", "train.seed")
MAX_COMPARED_RUNS = 50  # the page asks the server for each in turn
MODE = {"workflowType": "machine_learning"}  # or a new browser lands on a page about LLM traces


def table_page(experiment_id: str) -> str:
    query = urlencode(MODE | {"viewStateShareKey": "review"})
    return f"/#/experiments/{experiment_id}/runs?{query}"


def comparison_page(experiment_ids: list[str], run_ids: list[str]) -> str:
    query = {"runs": _id_list(run_ids[:MAX_COMPARED_RUNS]), "experiments": _id_list(experiment_ids)}
    return f"/#/compare-runs?{urlencode(query | MODE, quote_via=quote)}"


def address(uri: str, page: str, port: int = USUAL_PORT) -> str:
    """The page on the tracking server or, without one, on `digitlab ui`."""
    if local.is_server(uri):
        return uri.partition("?")[0].rstrip("/") + page
    return f"http://{HOST}:{port}{page}"


def experiment_tags(experiment_id: str) -> dict[str, str]:
    """The view's JSON is undocumented, so nothing but looks may depend on it."""
    columns = [f"metrics.`{name}`" for name in METRIC_COLUMNS]
    columns += [f"params.`{name}`" for name in PARAM_COLUMNS]
    return {
        "mlflow.sharedViewState.review": json.dumps({"selectedColumns": columns}),
        "mlflow.note.content": f"[The runs, with their key figures]({table_page(experiment_id)})",
        "mlflow.experimentKind": "custom_model_development",
    }


def _id_list(ids: list[str]) -> str:
    return json.dumps(list(dict.fromkeys(ids)), separators=(",", ":"))
