"""Links into MLflow's UI, and the columns that its runs table opens with."""

import json
from urllib.parse import quote, urlencode

METRICS = ("test_error_pct_mean", "validation_error_pct_mean")
PARAMS = ("train.learning_rate", "train.batch_size", "train.steps", "train.seed")
COMPARED = 50  # runs on one page, which asks the server for each in turn
MODE = {"workflowType": "machine_learning"}  # or a new browser lands on a page about LLM traces


def table(experiment_id: str) -> str:
    return f"/#/experiments/{experiment_id}/runs?" + urlencode(
        MODE | {"viewStateShareKey": "review"}
    )


def comparison(experiment_ids: list[str], run_ids: list[str]) -> str:
    lists = {"runs": run_ids[:COMPARED], "experiments": experiment_ids}
    query = {
        key: json.dumps(list(dict.fromkeys(value)), separators=(",", ":"))
        for key, value in lists.items()
    }
    return "/#/compare-runs?" + urlencode(query | MODE, quote_via=quote)


def experiment_tags(experiment_id: str) -> dict[str, str]:
    """The view's JSON is undocumented, so nothing but looks may depend on it."""
    columns = [f"metrics.`{name}`" for name in METRICS] + [f"params.`{name}`" for name in PARAMS]
    return {
        "mlflow.sharedViewState.review": json.dumps({"selectedColumns": columns}),
        "mlflow.note.content": f"[The runs, with their key figures]({table(experiment_id)})",
        "mlflow.experimentKind": "custom_model_development",
    }
