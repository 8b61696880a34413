"""All finished runs as one table, best on validation first."""

import pandas as pd

from pipeline import tabular
from pipeline.console import collector_paused
from pipeline.tracking import lineage
from pipeline.tracking.store import Store

SCORES = [
    "validation_accuracy_mean",
    "validation_accuracy_std",
    "test_accuracy_mean",
    "test_accuracy_std",
]


def ranked(store: Store) -> pd.DataFrame:
    """Columns: run, the parameters that vary, the scores, commit and run_id."""
    with collector_paused():
        finished = store.search("attributes.status = 'FINISHED'")
        found = [run for run in finished if SCORES[0] in run.data.metrics]
    params = pd.DataFrame([run.data.params for run in found]).fillna("")
    scores = pd.DataFrame([run.data.metrics for run in found], columns=SCORES)
    if "train.seeds" in params:
        scores.loc[params["train.seeds"] == "1", SCORES[1::2]] = None
    names = pd.Series([run.info.run_name for run in found], name="run")
    table = pd.concat(
        [names, params.loc[:, params.nunique() > 1].sort_index(axis=1), scores], axis=1
    )
    table["commit"] = [_commit(run.data.tags) for run in found]
    table["run_id"] = [run.info.run_id for run in found]
    return table.sort_values(SCORES[0], ascending=False, kind="stable", ignore_index=True)


def render(table: pd.DataFrame, style: str) -> str:
    """CSV keeps MLflow's names and fractions. People get percentages, and names for ids."""
    if style != "csv":
        table = table.drop(columns="run_id")
        for mean, spread in zip(SCORES[::2], SCORES[1::2], strict=True):
            table[mean] = table[mean].map("{:.2%}".format, na_action="ignore")
            table[spread] = (100 * table[spread]).map("{:.2f}".format, na_action="ignore")
        table = table.rename(
            columns=dict(zip(SCORES, ("validation", "SD", "test", "SD"), strict=True))
        )
    return tabular.render(
        list(table.columns), table.astype(object).fillna("").to_numpy().tolist(), style
    )


def _commit(tags: dict[str, str]) -> str:
    return tags.get(lineage.COMMIT, "")[:7] if tags.get(lineage.DIRTY) == "false" else ""
