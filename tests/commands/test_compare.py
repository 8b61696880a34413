import io
import json
import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from pipeline.report import tables
from tests.helpers.sandbox import Project, blobs

HOSTILE = "<b>x</b>|`y`*z*[l](u)'\"&amp;@all"


def report(project, *arguments):
    return json.loads(project.digitlab("compare", *arguments, "--format", "json").stdout)


def test_a_clone_gets_the_same_verdicts_with_nothing_heavy(history, clone):
    found = report(clone, "main", "slow")
    assert found == report(history, "main", "slow")
    assert found["verdict"] == "worse"
    assert found["interval"][0] < found["difference"] < found["interval"][1] < 0
    assert found["difference"] == pytest.approx(found["candidate"]["mean"] - found["base"]["mean"])
    assert found["changed"] == {
        "params": {"train.learning_rate": [0.1, 0.0001]},
        "code": [],
        "data": False,
        "libraries": {},
        "machine": {},
    }
    assert found["broken"] > found["fixed"]
    imports = clone.run(
        sys.executable, "-X", "importtime", "-m", "pipeline", "compare", "main", "slow"
    ).stderr
    assert not any(f" {name}\n" in imports for name in ("tensorflow", "mlflow", "dvc", "pandas"))
    assert clone.status() == ""


def test_verdicts_and_exit_statuses(history):
    assert history.digitlab(
        "compare", "main", "slow", "--fail-if-worse", status=1
    ).stdout.startswith("Worse")
    assert history.digitlab("compare", "slow", "--fail-if-worse").stdout.startswith("Better")
    assert report(history, "main")["verdict"] == "equivalent"
    assert report(history, "main", "reseeded")["verdict"] == "inconclusive"
    assert "seeds" in history.digitlab("compare", "main", "reseeded").stdout.splitlines()[1]
    assert report(history, "main", "reseeded", "--margin", "50")["verdict"] == "equivalent"
    mean = report(history, "main", "--split", "validation")["base"]["mean"]
    assert mean == pytest.approx(
        history.json("results/metrics.json")["validation_accuracy_mean"], abs=1e-6
    )


def test_one_seed_gets_no_verdict_and_the_remedy(project):
    project.set(train__seeds=1, train__steps=50)
    project.repro("evaluate")
    text = project.digitlab("compare", "main").stdout
    assert text.startswith("Inconclusive") and "Set train.seeds to 3 or more" in text
    assert report(project, "main")["candidate"]["std"] is None


def test_a_closed_pipe_is_not_taken_for_worse(history):
    reader, writer = os.pipe()
    os.close(reader)
    for unbuffered in ("", "1"):
        shell = Project(history.root, {"PYTHONUNBUFFERED": unbuffered})
        assert shell.start("digitlab", "compare", "HEAD", stdout=writer).wait() == 141
    os.close(writer)


@pytest.mark.slow
def test_the_review_metric_chooses_what_every_command_judges_by(project):
    """A class of 5% is mostly missed, until class weights trade accuracy for it."""
    x, y = blobs(6000, classes=2)
    kept = (y == 0) | (np.arange(len(y)) % 38 == 1)
    noise = np.random.default_rng(0).normal(0, 120, x.shape)
    x, y = (x + noise).clip(0, 255)[kept], np.array(["sound", "crack"])[y[kept]]
    np.savez(project.root / "blobs.npz", x_train=x, y_train=y)
    project.set(data__holdout=0.25, train__steps=300, train__learning_rate=0.01)
    project.repro()
    project.digitlab("promote")
    project.commit()
    project.set(train__class_weight="balanced")
    project.repro()
    metrics = project.json("results/metrics.json")

    def best_class_weight():
        swept = project.digitlab("sweep", "train.class_weight=none,balanced").stdout
        runs = pd.read_csv(io.StringIO(project.digitlab("runs", "--format", "csv").stdout))
        assert runs["scored_on"].nunique() == 2
        return {swept.splitlines()[2].split()[1], runs["train.class_weight"][0]}

    found = report(project, "HEAD")
    assert found["verdict"] == "worse"
    assert found["balanced_accuracy"]["interval"][0] > 0
    assert best_class_weight() == {"none"}
    project.digitlab("promote", status=1)

    project.set(review__metric="balanced_accuracy")
    found = report(project, "HEAD")
    assert found["verdict"] == "better"
    assert found["candidate"]["mean"] == pytest.approx(
        metrics["test_balanced_accuracy_mean"], abs=1e-6
    )
    assert best_class_weight() == {"balanced"}
    assert "version 2" in project.digitlab("promote").stdout
    back = project.digitlab("promote", "HEAD", status=1).stdout
    assert "class crack is lost" in back.splitlines()[1]
    assert project.digitlab("runs").stdout.count("Scored on blobs.npz, ") == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.set(train__steps=5), "train.steps was 100 and is now 5"),
        (
            lambda p: p.edit("models/softmax.py", "zeros", "ones"),
            "code changed (models/softmax.py)",
        ),
        (lambda p: np.savez(p.root / "blobs.npz", x=1), "the data changed (blobs.npz)"),
    ],
)
def test_a_stale_result_gets_no_verdict(clone, change, message):
    change(clone)
    assert message in clone.refuses("compare", "main")
    clone.commit()
    assert message in (error := clone.refuses("compare", "HEAD~1", "HEAD"))
    assert "dvc repro" in error


def test_data_under_dvc_goes_stale_by_its_pointer(project):
    project.run("git", "rm", "--cached", "blobs.npz")
    project.run("dvc", "add", "blobs.npz")
    project.commit()
    assert report(project, "HEAD~1", "HEAD")["verdict"] == "equivalent"
    np.savez(project.root / "blobs.npz", x=1)
    project.run("dvc", "add", "blobs.npz")
    project.commit()
    assert "the data changed" in project.refuses("compare", "HEAD~1", "HEAD")


def test_other_edits_leave_a_result_current(clone):
    clone.edit("params.yaml", "experiment: mnist", "experiment: other # a comment")
    clone.edit("pipeline/cli/app.py", "really", "truly")
    assert report(clone, "main")["verdict"] == "equivalent"


def test_each_missing_thing_has_its_own_message(history, clone, tmp_path):
    assert "is not a Git revision" in clone.refuses("compare", "mian")
    assert "is not a Git revision" in clone.refuses("compare", "--", "--output=made")
    assert "no champion yet" in clone.refuses("compare", "champion")
    assert clone.status() == "" and not (clone.root / "mlflow.db").exists()
    assert "shallow clone" in history.clone(tmp_path / "shallow", "--depth=1").refuses(
        "compare", "slow"
    )
    shutil.rmtree(clone.root / "results")
    clone.commit()
    assert "There is no result in HEAD" in clone.refuses("compare", "HEAD", "slow")
    assert "digitlab init" in clone.digitlab("compare", "main", cwd=tmp_path, status=2).stderr


def test_users_text_stays_text(project):
    x, y = blobs(900)
    np.savez(project.root / "blobs.npz", x_train=x, y_train=np.array([HOSTILE, "=1+1", "-é"])[y])
    project.repro("evaluate")
    branch = "<i>x</i>|`y`'\"$(id)"
    project.run("git", "branch", branch, project.commit())
    project.set(train__learning_rate=0.0001)
    project.repro("evaluate")
    page = project.digitlab("compare", branch, "--format", "html").stdout
    assert "<i>" not in page and "<b>x" not in page and "&lt;i&gt;" in page
    assert page.count("data:image/png") >= 3 and "http:" not in page and "https:" not in page
    text = project.digitlab("compare", branch, "--format", "markdown").stdout
    rendered = MarkdownIt().enable("table").render(text)
    assert "<th>&lt;i&gt;x&lt;/i&gt;|`y`'&quot;$(id)</th>" in rendered
    assert len(text.splitlines()) < 25
    project.digitlab("log", branch)
    assert project.runs()[-1]["git.branch"] == branch


def test_cells_stay_text():
    rendered = MarkdownIt().enable("table").render(tables.render(["a"], [[HOSTILE]], "markdown"))
    assert "<td>&lt;b&gt;x&lt;/b&gt;|`y`*z*[l](u)'&quot;&amp;amp;@all</td>" in rendered
    assert tables.render(["a"], [["=1+1"], ["-x"], ["-1.5"]], "csv") == "a\n'=1+1\n'-x\n-1.5"
    assert "\x1b" not in tables.render(["a"], [["\x1b[2J"]], "text")
