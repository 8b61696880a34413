import shutil
import subprocess
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import free_port, need, serving

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
QUIET += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    need(found, "Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=QUIET)
        yield browser.new_page(viewport={"width": 1900, "height": 1000})
        browser.close()


@contextmanager
def ui(project, *refs):
    port = free_port()
    command = ["digitlab", "ui", *refs, "--no-browser", "--port", port]
    with serving(project, port, *command, stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().strip(), psutil.Process(process.pid)


def test_the_table_shows_two_runs_and_compares_them(clone, page):
    clone.digitlab("log", "slow")
    with ui(clone) as (address, process):
        page.goto(address)
        for text in (
            "softmax-lr0.1-",
            "softmax-lr0.0001-",
            "test_error_pct_mean",
            "train.learning_rate",
        ):
            expect(page.get_by_text(text).first).to_be_visible()
        page.locator(".ag-header-select-all:visible input").first.check()
        page.get_by_role("button", name="Compare").click()
        expect(page.get_by_text("Comparing 2 Runs").first).to_be_visible()
        family = [process, *process.children(recursive=True)]
        listening = [
            c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"
        ]
        assert set(listening) == {"127.0.0.1"}
        assert sum(member.memory_info().rss for member in family) < 0.6e9


def test_two_refs_open_their_comparison(clone, page):
    with ui(clone, "main", "slow") as (address, _):
        page.goto(address)
        expect(page.get_by_text("Comparing 2 Runs").first).to_be_visible()
        expect(
            page.get_by_role("row").filter(has_text="train.learning_rate").first
        ).to_contain_text("0.0001")


def test_the_html_report_needs_no_network(history, page, tmp_path):
    (tmp_path / "report.html").write_text(
        history.digitlab("compare", "main", "slow", "--format", "html").stdout
    )
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_contain_text("Worse")
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 20 and min(widths) > 0
    expect(page.locator("figure code").first).to_contain_text("x_test[")
    assert all(url.startswith(("file:", "data:")) for url in asked)
