"""MLflow's own pages, as `digitlab ui` serves them, in a real browser."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
import requests
from playwright.sync_api import expect

from tests.helpers.machine import PHONE
from tests.helpers.servers import free_port, serving

pytestmark = pytest.mark.slow


@contextmanager
def ui(project, *refs):
    port = free_port()
    command = ["digitlab", "ui", *refs, "--no-browser", "--port", port]
    with serving(project, port, *command, stdout=subprocess.PIPE) as process:
        process.address = process.stdout.readline().strip()
        yield process


@pytest.fixture(scope="module")
def site(history, tmp_path_factory):
    """`digitlab ui` on a project with two sweeps, which share a run."""
    project = history.copy(tmp_path_factory.mktemp("site") / "project")
    with ui(project) as process:
        process.project = project
        process.sweeps = [
            project.digitlab("sweep", axis).stdout
            for axis in ("train.momentum=0,0.5,0.9", "train.learning_rate=0.1,0.0001")
        ]
        yield process


def column(page, name):
    return page.locator(f'.ag-cell[col-id*="`{name}`"]')


def test_the_first_requests_of_a_runs_page_can_come_at_once(site):
    """Each of them makes MLflow try to import its optional authentication module."""

    def ask(_):
        return requests.post(
            f"{site.url}/graphql", json={"query": '{test(inputString: "a") {output}}'}
        )

    with ThreadPoolExecutor(8) as threads:
        for answer in threads.map(ask, range(8)):
            assert answer.ok and not answer.json()["errors"]


def test_the_table_shows_what_matters_also_after_reload_and_back(site, open_page):
    def check():
        names = ["accuracy_val_mean", "accuracy_val_sd", "git.branch"]
        for name in [*names, "train.learning_rate", "train.momentum", "train.seed"]:
            expect(column(page, name).first).to_be_in_viewport(ratio=1)
        expect(column(page, "train.momentum")).to_have_count(5)
        expect(column(page, "train.steps")).to_have_count(0)
        expect(page.get_by_placeholder("Ask a question")).to_have_count(0)

    page = open_page(site.address)
    check()
    mean = site.project.json("results/metrics.json")["validation_accuracy_mean"]
    assert f"{100 * mean:.4g}" in column(page, "accuracy_val_mean").all_inner_texts()
    page.reload()
    check()
    page.get_by_role("link", name="softmax-lr0.0001").click()
    expect(page.get_by_text("validation accuracy", exact=False).first).to_be_visible()
    page.go_back()
    check()


def test_a_sweeps_link_shows_the_terminals_ranking(site, open_page):
    for printed, count in zip(site.sweeps, (3, 2), strict=True):
        lines = [line.split() for line in printed.splitlines()[2 : 2 + count]]
        page = open_page(printed.split()[-1])
        expect(column(page, "Run Name")).to_have_count(count)
        for place, (name, *_) in enumerate(lines):
            expect(page.locator(f".ag-row[row-index='{place}']", has_text=name)).to_be_visible()
        expect(page.locator(".ag-row[row-index='0']", has_text="1 best")).to_be_in_viewport()
    page.goto(site.address)  # the sweep's filter does not linger
    expect(column(page, "Run Name")).to_have_count(5)


def test_it_is_one_small_process_that_answers_only_this_machine(site):
    process = psutil.Process(site.pid)
    listening = {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
    assert process.memory_info().rss < 0.5e9
    assert requests.get(site.url, headers={"Host": "example.com"}).status_code == 403


def test_a_commit_reaches_a_ui_that_is_open(site):
    project = site.project
    project.set(train__momentum=0.5)
    project.repro()
    commit = project.commit()
    (run,) = (run for run in project.runs() if run["train.momentum"] == "0.5")
    answer = requests.get(f"{site.url}/ajax-api/2.0/mlflow/runs/get", {"run_id": run["id"]})
    assert {"key": "mlflow.source.git.commit", "value": commit} in answer.json()["run"]["data"][
        "tags"
    ]


def test_two_refs_lead_to_the_verdict_and_to_a_comparison_of_means(clone, open_page):
    with ui(clone, "main", "slow") as process:
        page = open_page(process.address)
        expect(page.locator("h1")).to_contain_text("Worse")
        page.get_by_role("link", name="MLflow").click()
        expect(page.get_by_text("Comparing 2 Runs").first).to_be_visible()
        expect(page.locator(".axis-title").last).to_have_text("validation_accuracy_mean")
        page.get_by_role("tab", name="Scatter Plot").click()
        expect(page.locator(".ytitle")).to_have_text("accuracy_val_mean")

        phone = open_page(process.stdout.readline(), PHONE)
        expect(phone.get_by_text("Comparing 2 Runs").first).to_be_visible()


def test_a_stale_ref_and_an_unknown_sweep_get_messages(project):
    project.set(train__steps=5)
    project.commit()
    assert "The result in HEAD is stale" in project.refuses("ui", "slow", "HEAD")
    assert "no finished sweep named sweep-0a1b2c" in project.refuses("ui", "sweep-0a1b2c")
