"""Choose the view of the runs table from the runs that are in the store."""

from pipeline.tracking import links, runs, views
from pipeline.tracking.store import Store
from pipeline.tracking.views import View

NEWEST_RUNS = 100  # the table's first page


def view(store: Store, sweep: str | None = None) -> View:
    condition = views.by_rank(sweep)["searchFilter"] if sweep else ""
    newest = store.client.search_runs([store.experiment_id], condition, max_results=NEWEST_RUNS)
    return views.of_runs(newest, store.metric, sweep)


def share(store: Store, sweep: str | None = None) -> str:
    """Save the view for a UI that digitlab does not serve, and return the path of its page."""
    tag = views.as_experiment_tag(sweep or views.SHARED_NAME, view(store, sweep))
    for key, value in tag.items():
        store.client.set_experiment_tag(store.experiment_id, key, value)
    return links.table_page(store.uri, store.experiment_id, sweep)


def has_sweep(store: Store, name: str) -> bool:
    condition = views.by_rank(name)["searchFilter"]
    return bool(store.client.search_runs([store.experiment_id], condition, max_results=1))


def set_ranks(store: Store, sweep: str, ranks: dict[str, str]) -> None:
    """Tag runs, given by id, with their ranks. A run can be in many sweeps, so each has a tag."""
    for run_id, rank in ranks.items():
        runs.set_tags(store, run_id, {sweep: rank})
