"""Lay out the runs table for the runs that a store has now."""

from pipeline.tracking import links, runs, views
from pipeline.tracking.store import Store
from pipeline.tracking.views import View

NEWEST_RUNS = 100  # the table's first page


def view(store: Store, sweep: str | None = None) -> View:
    condition = views.by_rank(sweep)["searchFilter"] if sweep else ""
    newest = store.client.search_runs([store.experiment_id], condition, max_results=NEWEST_RUNS)
    return views.of_runs(newest, store.metric, sweep)


def share(store: Store, sweep: str | None = None) -> str:
    """Save the view in the store, for a UI that digitlab does not serve. Returns its page."""
    tag = views.as_experiment_tag(sweep or views.SHARED_NAME, view(store, sweep))
    for key, value in tag.items():
        store.client.set_experiment_tag(store.experiment_id, key, value)
    return links.table_page(store.uri, store.experiment_id, sweep)


def has_sweep(store: Store, name: str) -> bool:
    condition = views.by_rank(name)["searchFilter"]
    return bool(store.client.search_runs([store.experiment_id], condition, max_results=1))


def set_ranks(store: Store, sweep: str, ranks: dict[str, str]) -> None:
    """By run id. Each sweep has a tag of its own, since a run can be in several."""
    for run_id, rank in ranks.items():
        runs.set_tags(store, run_id, {sweep: rank})
