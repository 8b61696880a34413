"""Test the HTML report in a real browser."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from pipeline.report.page import document, examples
from pipeline.report.phrases import seed_ranges
from pipeline.results.comparison import Comparison
from pipeline.verdict.judgement import judge
from pipeline.verdict.predictions import Predictions
from tests.helpers.machine import LAPTOP, PHONE

SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("text, td, figcaption, code")]
    .map((element) => element.getBoundingClientRect().height).filter((height) => height > 0))"""


@pytest.fixture
def show(open_page, tmp_path):
    def show(html, *arguments, **options):
        (tmp_path / "report.html").write_text(html, "utf-8")
        return open_page((tmp_path / "report.html").as_uri(), *arguments, **options)

    return show


@pytest.fixture(scope="module")
def report(history):
    return history.digitlab("compare", "main", "slow", "--format", "html").stdout


def review(base, candidate, labels, classes, sources=None, pictures=None):
    sides = [Predictions([0, 1, 2], np.array(side), np.array(labels)) for side in (base, candidate)]
    sources = sources or [f"{number}.png" for number in range(len(labels))]
    return Comparison(("old", "new"), classes, judge(*sides), sources, pictures=pictures)


@pytest.mark.parametrize(("screen", "scheme"), [(LAPTOP, "light"), (PHONE, "dark")])
def test_it_opens_with_the_verdict_and_fits_the_screen(report, show, screen, scheme):
    page = show(report, screen, color_scheme=scheme, offline=True)
    for selector, text in (("h1", "Worse"), (".gate", "The gate fails"), ("#interval", "0")):
        expect(page.locator(selector).first).to_contain_text(text)
        expect(page.locator(selector).first).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == screen["width"]
    assert page.evaluate(SMALLEST_TEXT) >= 12
    is_white = (
        page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    )
    assert is_white == (scheme == "light")
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0

    interval, margin, zero = (
        page.locator(f".{n}").bounding_box() for n in ("range", "margin", "zero")
    )
    assert interval["x"] + interval["width"] < margin["x"]
    assert margin["x"] + margin["width"] / 2 == pytest.approx(zero["x"] + zero["width"] / 2, abs=1)


def test_it_names_both_sides_and_every_example(history, report, show):
    facts = json.loads(history.digitlab("compare", "main", "slow", "--format", "json").stdout)
    page = show(report)
    for side in (facts["base"], facts["candidate"]):
        commit = history.run("git", "rev-parse", side["ref"]).stdout[:10]
        for text in (commit, side["run"], "blobs.npz"):
            expect(page.locator("#sides")).to_contain_text(text)

    broken = page.locator("#examples section").nth(1)
    expect(broken.locator("figure:visible")).to_have_count(24)
    broken.get_by_role("button").click()
    sources = [example["source"] for example in facts["examples"]["broken"]]
    assert broken.locator("figure:visible code").all_inner_texts() == sources
    expect(broken.locator("img").first).to_have_js_property("naturalWidth", 8)

    page.get_by_label("Class").select_option("0")
    of_class = [e["source"] for e in facts["examples"]["broken"] if e["label"] == "0"]
    assert broken.locator("figure:visible code").all_inner_texts() == of_class[:24]
    expect(broken.locator("output")).to_have_text(f"{len(of_class)} listed in class 0")


def test_without_the_data_it_still_lists_the_names(clone):
    html = clone.digitlab("compare", "main", "slow", "--format", "html").stdout
    assert "x_test[" in html and "<img" not in html and "dvc repro download" in html


def test_classes_confusions_and_seeds_answers_are_counted_rightly(show):
    base = [[0, 0, 1, 2]] * 3
    candidate = [[2, 0, 1, 2], [1, 0, 1, 2], [2, 0, 1, 2]]
    page = show(document.render(review(base, candidate, [0, 0, 1, 2], ["ant", "bee", "cow"])))
    worst = page.locator("#classes tbody tr").first
    expect(worst).to_have_text("ant 2 100.0% 50.0% -50.0 cow (0.0 to 0.7) bee (0.0 to 0.3)")
    answers = page.locator("#examples figure p")
    expect(answers).to_have_text(
        ["before ant (seeds 0 to 2)", "after cow (seeds 0, 2) bee (seed 1)"]
    )
    page.get_by_role("link", name="bee").click()
    expect(page.locator("#examples figure:visible")).to_have_count(0)


def test_users_text_stays_text(show):
    markup = "</script><img src=x onerror=alert(1)>{{ 7 * 7 }}\"'" + "w" * 200
    made = review([[0, 1]] * 3, [[1, 1]] * 3, [0, 1], [markup, "\x1b[2J"], [markup, "b"])
    page = show(document.render(made), PHONE)
    expect(page.locator("figure code")).to_have_text(markup)
    expect(page.locator("option")).to_have_text(["all", markup, "\\x1b[2J"])
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_past_its_limits_it_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(examples, "MAX_PICTURE_BYTES", 100_000)
    labels = np.arange(6000) % 2
    pictures = np.random.default_rng(0).integers(0, 256, (6000, 8, 8), np.uint8)
    html = document.render(
        review([labels] * 3, [1 - labels] * 3, labels, ["a", "b"], None, pictures)
    )
    assert "Broken: 6,000" in html and "lists the clearest 5,000" in html
    assert html.count("<figure data-class") == 5000
    assert f"The first {html.count('<img')} have pictures" in html


def test_seeds_are_named_in_ranges():
    assert seed_ranges([0, 1, 2, 5, 7, 8]) == ["0 to 2", "5", "7", "8"]
