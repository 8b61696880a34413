import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pipeline import cache, files
from tests.helpers import forms
from tests.helpers.sandbox import REPOSITORY, Project, blobs
from tests.helpers.servers import wait_until

THREE = ["0.0001", "0.1", "0.1"]  # the learning rates of the runs in `history`


def test_mnist_reaches_the_known_accuracy(digits):
    metrics = digits.json("results/metrics.json")
    assert metrics["test_accuracy_mean"] == pytest.approx(0.9176, abs=0.003)
    assert 0 < metrics["test_accuracy_std"] < 0.005


def test_the_results_agree_with_the_predictions(history):
    metrics, table = (
        history.json("results/metrics.json"),
        pd.read_csv(history.root / "results/test_predictions.csv"),
    )
    seeds = table.filter(like="seed_")
    accuracies = seeds.eq(table["label"], axis=0).mean()
    expected = {"": accuracies.iloc[0], "_mean": accuracies.mean(), "_std": accuracies.std()}
    for suffix, value in expected.items():
        assert metrics[f"test_accuracy{suffix}"] == pytest.approx(value, abs=1e-6)
    assert metrics["test_error_pct"] == pytest.approx(100 * (1 - accuracies.iloc[0]))
    said, is_one = (seeds == 1).to_numpy(), (table["label"] == 1).to_numpy()
    found = history.json("results/classes.json")["test"][1]
    assert (found["precision"], found["recall"]) == pytest.approx(
        (said[is_one].sum() / said.sum(), said[is_one].mean()), abs=1e-4
    )
    for name in ("curves", "confusion", "mistakes", "weights"):
        assert np.asarray(Image.open(history.root / f"results/{name}.png")).std() > 5


def test_the_run_holds_all_that_made_it(history):
    run = history.runs()[0]
    assert re.fullmatch(r"softmax-lr0.1-b100-\w{6}", run["name"])
    assert (run["train.steps"], run["device"][1:3], run["data.name"]) == ("100", "PU", "blobs.npz")
    assert {"git.commit", "git.branch", "git.dirty", "env.tensorflow", "data.digest"} <= set(run)
    logged = dict(
        history.sql("SELECT key, value FROM latest_metrics WHERE run_uuid = ?", run["id"])
    )
    assert history.json("results/metrics.json").items() <= logged.items()
    query = "SELECT count(*) FROM metrics WHERE run_uuid = ? AND key = ?"
    assert history.sql(query, run["id"], "curve_train_loss") == [(10,)]
    assert history.sql(query, run["id"], "test_accuracy") == [(1,)]
    assert history.sql("SELECT name, digest FROM datasets") == [
        ("blobs.npz", run["data.digest"][:32])
    ]


def test_going_back_forcing_and_repeating_add_no_run(project):
    project.digitlab("log")
    assert "Running stage" not in project.repro().stdout
    project.set(train__learning_rate=0.5)
    done = project.repro()
    assert [line.split()[0] for line in done.stderr.splitlines()] == [
        "Trained",
        "MLflow",
    ]  # no noise
    diffs = (
        project.run("dvc", "params", "diff").stdout + project.run("dvc", "metrics", "diff").stdout
    )
    assert "train.learning_rate" in diffs and "test_accuracy_mean" in diffs
    project.run("dvc", "plots", "diff", "--out", project.root.parent / "plots")
    assert "confusion.png" in (project.root.parent / "plots/index.html").read_text()
    project.set(train__learning_rate=0.1)
    project.repro()
    project.repro("--force")
    assert project.finished() == [*THREE, "0.5"]
    assert project.status() == ""


@pytest.mark.parametrize("pull", [False, True])
def test_a_clone_logs_once_and_stays_clean(project, tmp_path, pull):
    clone = project.clone(tmp_path / "a clone, café")
    if pull:
        for one in (project, clone):
            one.run("dvc", "remote", "add", "--local", "--default", "shelf", tmp_path / "remote")
        project.run("dvc", "push")
        clone.run("dvc", "pull")
    assert ("stages.train" in clone.repro().stdout) != pull
    assert clone.finished("git.dirty") == ["false"]
    assert clone.status() == ""


@pytest.mark.slow
def test_a_temporary_experiment_runs_its_own_code_and_logs_home(project):
    project.edit("models/softmax.py", '"zeros"', '"ones"')
    project.run(
        "dvc", "exp", "run", "--temp", "--name", "tried", "-S", "train.learning_rate=0.00001"
    )
    project.run("git", "checkout", ".")
    run = project.runs()[-1]
    assert (run["dvc.experiment"], run["git.dirty"], run["git.branch"]) == ("tried", "true", "main")
    assert project.finished() == [*THREE, "1e-05"]
    report = json.loads(project.digitlab("compare", "main", "tried", "--format", "json").stdout)
    assert report["changed"]["code"] == ["models/softmax.py"]
    assert "test_accuracy" in project.run("dvc", "exp", "show", "--csv").stdout
    assert "identical bits" in project.digitlab("verify", run["name"]).stdout


@pytest.mark.slow
def test_two_queue_workers_share_a_new_store(clone):
    clone.run("dvc", "exp", "run", "--queue", "-S", "train.learning_rate=0.2,0.3")
    clone.run("dvc", "exp", "run", "--run-all", "--jobs", 2)
    assert clone.finished() == ["0.2", "0.3"]


@pytest.mark.slow
def test_another_form_gives_the_same_result_and_an_edit_reruns(project):
    before, folder = project.json("results/result.json"), project.root / "my data"
    folder.mkdir()
    forms.as_csv(folder, "train", *blobs(900))
    forms.as_csv(folder, "test", *blobs(600, seed=1))
    project.set(data__source="my data")
    project.repro()
    after = project.json("results/result.json")
    assert after["weights"] == before["weights"]
    changed = {name for name in after["files"] if after["files"][name] != before["files"][name]}
    assert changed == {
        "test_predictions.csv",
        "validation_predictions.csv",
        "mistakes.png",
    }  # names
    forms.as_csv(folder, "train", *blobs(800))
    assert "the data changed (my data)" in project.refuses("compare", "main")
    project.repro()
    assert project.json("results/result.json")["data"]["splits"]["train"]["count"] == 719


@pytest.mark.slow
def test_ctrl_c_ends_a_long_run_cleanly(project):
    project.set(train__steps=10_000_000)
    with project.start(
        sys.executable, "-m", "pipeline.stages.train", stderr=subprocess.PIPE
    ) as process:
        assert re.search(r"train: .*<", process.stderr.readline())  # progress, with the time left
        process.send_signal(signal.SIGINT)
        wait_until(lambda: process.poll() is not None)
        assert (process.returncode, process.stderr.read()) == (130, "Interrupted.\n")


def test_repro_as_users_run_it(digits, tmp_path, monkeypatch):
    """Most tests fork their commands onto one core, with no cache. This one does neither."""
    monkeypatch.setattr(Project, "warm_commands", None)
    origin = digits.copy(tmp_path / "origin")
    origin.commit()
    clone = origin.clone(tmp_path / "clone")
    for download in filter(Path.is_file, cache.cache_folder(REPOSITORY).iterdir()):
        files.write(tmp_path / "cache", {download.name: download.read_bytes()})
    clone.env = {"DIGITLAB_CACHE": tmp_path / "cache", "DIGITLAB_CACHE_GB": 1}
    assert "5 x 1,000 steps" in clone.repro().stderr
    assert clone.status() == "" and clone.finished("git.dirty") == ["false"]
    assert len(list((tmp_path / "cache/work").rglob("*.val"))) == 5
