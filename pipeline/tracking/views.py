"""The columns that MLflow's runs table opens with: the mean, its spread, and what varies.

The form of a view is undocumented, so nothing but looks may depend on it.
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
TELLING_TAGS = (tags.MODEL_CODE, tags.DATA_NAME, tags.DATA_DIGEST, tags.SWEEP, "device")
USUAL_PARAMS = ("train.learning_rate", "train.batch_size")  # until something varies

RUN_NAME = "attributes.`Run Name`"
CREATED = "runDateAndNestInfo"  # it can be neither moved nor hidden

# In pixels.
ROOM = 720  # beside the run's name, on a laptop's screen
RUN_NAME_WIDTH = 230
CREATED_WIDTH = 150
ICON_WIDTH = 44
CHARACTER_WIDTH = 7
PADDING = 22
NARROWEST = 82


def of_runs(runs: list["Run"], metric: Metric, sweep: str | None = None) -> View:
    """`sweep` is the name of the one that all these runs belong to."""
    leading = [f"metrics.`{name}`" for name in _score_names(runs, metric)]
    leading.append(f"tags.`{sweep or tags.BRANCH}`")
    keys = _varying([params.with_defaults(run.data.params) for run in runs]) or USUAL_PARAMS
    varying = [f"params.`{key}`" for key in keys]
    trailing = [f"tags.`{key}`" for key in _varying([run.data.tags for run in runs], TELLING_TAGS)]
    if not sweep:  # test accuracy must not steer a sweep's choice
        trailing.append(f"metrics.`test_{metric}_mean`")

    columns = [*leading, *varying, *trailing]
    widths = {RUN_NAME: RUN_NAME_WIDTH, CREATED: CREATED_WIDTH}
    widths |= {name: CHARACTER_WIDTH * len(name.split("`")[1]) + PADDING for name in columns}
    if sum(widths[name] for name in [CREATED, *leading, *varying]) > ROOM:
        widths[CREATED] = ICON_WIDTH
        each = (ROOM - sum(widths[name] for name in [CREATED, *leading])) // len(varying)
        widths |= {name: min(widths[name], max(each, NARROWEST)) for name in varying}

    view = {"selectedColumns": columns, "columnOrder": list(widths), "columnWidths": widths}
    return view | by_rank(sweep) if sweep else view


def by_rank(sweep: str) -> dict[str, str]:
    rank = f"tags.`{sweep}`"
    return {"searchFilter": f"{rank} != ''", "orderByKey": rank, "orderByAsc": "true"}


def as_experiment_tag(name: str, view: View) -> dict[str, str]:
    """A link can name such a view, on any server."""
    return {f"mlflow.sharedViewState.{name}": json.dumps(view)}


def _score_names(runs: list["Run"], metric: Metric) -> tuple[str, str]:
    """The mean and its SD. A run from another `review.metric` or release has only the fractions."""
    mean, std = metrics.headline_names(metric)
    if all(mean in run.data.metrics for run in runs if run.data.metrics):
        return mean, std
    return f"validation_{metric}_mean", f"validation_{metric}_std"


def _varying(rows: list[Mapping[str, Any]], keys: tuple[str, ...] = ()) -> list[str]:
    """Of these keys, or of all. Those with the most values come first."""
    keys = keys or tuple(sorted({key for row in rows for key in row}))
    counts = {key: len({str(row.get(key)) for row in rows}) for key in keys}
    return sorted((key for key in keys if counts[key] > 1), key=lambda key: -counts[key])
