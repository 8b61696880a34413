"""Choose the columns of MLflow's runs table: the mean, its SD, and whatever varies.

The format of a view is undocumented, so only the table's appearance may depend on it.
"""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pipeline import params
from pipeline.tracking import metrics, tags
from pipeline.verdict.predictions import Metric

if TYPE_CHECKING:
    from mlflow.entities import Run

View = dict[str, Any]

SHARED_NAME = "review"
DISTINGUISHING_TAGS = (tags.MODEL_CODE, tags.DATA_NAME, tags.DATA_DIGEST, tags.SWEEP, "device")
USUAL_PARAMS = ("train.learning_rate", "train.batch_size")  # shown if nothing varies

RUN_NAME = "attributes.`Run Name`"
CREATED = "runDateAndNestInfo"  # this column cannot be moved or hidden

# These widths are in pixels.
AVAILABLE_WIDTH = 720  # beside the run's name, on a laptop's screen
RUN_NAME_WIDTH = 230
CREATED_WIDTH = 150
ICON_WIDTH = 44
CHARACTER_WIDTH = 7
PADDING = 22
MIN_WIDTH = 82


def of_runs(runs: list["Run"], metric: Metric, sweep: str | None = None) -> View:
    """Return the view for these runs. If they are one sweep's trials, `sweep` is its name."""
    leading = [f"metrics.`{name}`" for name in _score_names(runs, metric)]
    leading.append(f"tags.`{sweep or tags.BRANCH}`")
    keys = _varying([params.with_defaults(run.data.params) for run in runs]) or USUAL_PARAMS
    varying = [f"params.`{key}`" for key in keys]
    trailing = [
        f"tags.`{key}`" for key in _varying([run.data.tags for run in runs], DISTINGUISHING_TAGS)
    ]
    if not sweep:  # test accuracy must not steer a sweep's choice
        trailing.append(f"metrics.`test_{metric}_mean`")

    columns = [*leading, *varying, *trailing]
    widths = {RUN_NAME: RUN_NAME_WIDTH, CREATED: CREATED_WIDTH}
    widths |= {name: CHARACTER_WIDTH * len(name.split("`")[1]) + PADDING for name in columns}
    if sum(widths[name] for name in [CREATED, *leading, *varying]) > AVAILABLE_WIDTH:
        widths[CREATED] = ICON_WIDTH
        remaining = AVAILABLE_WIDTH - sum(widths[name] for name in [CREATED, *leading])
        share = remaining // len(varying)
        widths |= {name: min(widths[name], max(share, MIN_WIDTH)) for name in varying}

    view = {"selectedColumns": columns, "columnOrder": list(widths), "columnWidths": widths}
    return view | by_rank(sweep) if sweep else view


def by_rank(sweep: str) -> dict[str, str]:
    rank = f"tags.`{sweep}`"
    return {"searchFilter": f"{rank} != ''", "orderByKey": rank, "orderByAsc": "true"}


def as_experiment_tag(name: str, view: View) -> dict[str, str]:
    """Return the tag that saves a view under a name, which a link can then open on any server."""
    return {f"mlflow.sharedViewState.{name}": json.dumps(view)}


def _score_names(runs: list["Run"], metric: Metric) -> tuple[str, str]:
    """Return the names of the mean and its SD: in percent if every run has them, or fractions."""
    mean, std = metrics.headline_names(metric)
    if all(mean in run.data.metrics for run in runs if run.data.metrics):
        return mean, std
    return f"validation_{metric}_mean", f"validation_{metric}_std"


def _varying(rows: list[Mapping[str, Any]], keys: tuple[str, ...] = ()) -> list[str]:
    """Return the keys whose values vary, most varied first. By default, consider every key."""
    keys = keys or tuple(sorted({key for row in rows for key in row}))
    counts = {key: len({str(row.get(key)) for row in rows}) for key in keys}
    return sorted((key for key in keys if counts[key] > 1), key=lambda key: -counts[key])
