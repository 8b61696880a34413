"""The README's commands, word for word, and the manual's links."""

import re

import pytest

from tests.helpers import forms, redraw
from tests.helpers.sandbox import REPOSITORY

README = (REPOSITORY / "README.md").read_text()


def run_path(project, heading):
    script = re.search(rf"### {heading}\n.*?```sh\n(.*?)```", README, re.DOTALL)[1]
    return project.run("bash", "-e", "-c", script).stdout


@pytest.fixture
def clean_clone(digits, tmp_path):
    origin = digits.copy(tmp_path / "origin")
    origin.commit()
    return origin.clone(tmp_path / "digitlab")


@pytest.mark.slow
def test_the_first_verdict(clean_clone):
    lines = re.search(r"```console\n(.*?)```", README, re.DOTALL)[1].splitlines()
    commands = [line[2:] for line in lines if line.startswith("$ ") and "activate" not in line]
    printed = clean_clone.run("bash", "-e", "-c", "\n".join(commands)).stdout
    for line in lines[-2:]:
        assert re.sub(r"\d+\.\d+", "N", line) in re.sub(r"\d+\.\d+", "N", printed)


@pytest.mark.slow
def test_your_own_model(clean_clone):
    gain = re.search(r"Better: .*, \+([\d.]+) points", run_path(clean_clone, "Your own model"))
    assert 4.3 < float(gain[1]) < 5.5


@pytest.mark.slow
def test_your_own_photos(clean_clone, resnet_weights, tmp_path):
    for colour in ("red", "green"):
        forms.save(
            tmp_path, f"photos/{colour}/{{}}.png", [redraw.disc(colour, n) for n in range(20)]
        )
    printed = run_path(clean_clone, "Your own photos")
    assert len(re.findall(r"photos/(\w+)/\d+.png +\1 ", printed)) == 40


def test_a_model_that_was_trained_elsewhere(clone):
    assert run_path(clone, "A model that was trained elsewhere").startswith("Better: ")


def test_every_test_that_guards_a_librarys_internals_exists():
    tests = "".join(f"{path.name} {path.read_text()}" for path in REPOSITORY.glob("tests/**/*.py"))
    named = re.findall(r"`(test_[\w.]+)`", (REPOSITORY / "CONTRIBUTING.md").read_text())
    assert named and [name for name in named if name not in tests] == []


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"
