import shutil
import subprocess

import numpy as np
import pytest

from tests.helpers import kills
from tests.helpers.machine import need
from tests.helpers.servers import free_port, serving


@pytest.mark.slow
@pytest.mark.parametrize("where", kills.SPANS)
def test_the_run_after_a_kill_succeeds(project, where):
    random = np.random.default_rng(len(where))
    # On a quick machine the work can end first. Then it is tried again, and killed sooner.
    for attempt, rate in enumerate((0.25, 0.26, 0.27, 0.28)):
        if kills.kill_and_recover(project, where, random, rate, share=0.3**attempt):
            return
    pytest.fail("no kill landed")


@pytest.mark.slow
def test_a_lock_file_that_a_kill_emptied_comes_back_from_git(project):
    project.set(train__learning_rate=0.25)
    project.repro("train")
    (project.root / "dvc.lock").write_bytes(b"")
    assert "dvc.lock" in project.repro(status=None).stderr
    project.run("git", "checkout", "dvc.lock")
    project.repro()
    assert "0.25" in project.finished()


@pytest.mark.slow
def test_four_processes_log_at_once_with_the_ui_open(clone):
    port = free_port()
    with serving(clone, port, "digitlab", "ui", "--no-browser", "--port", port):
        refs = [("slow", "reseeded"), ("reseeded", "slow"), ("main", "slow"), ("reseeded",)]
        processes = [clone.start("digitlab", "log", *r, stdout=subprocess.DEVNULL) for r in refs]
        assert [process.wait() for process in processes] == [0] * 4
    assert clone.finished() == ["0.0001", "0.1", "0.1"]


FILL = """
mount -t tmpfs -o size=16m none "$1" && cp -a . "$1" && cd "$1" || exit 9
rm -rf .dvc/tmp/btime mlflow.db mlruns; digitlab log >/dev/null; cat /dev/zero > filler 2>/dev/null
for stage in download train evaluate; do python -m pipeline.stages.$stage; echo $?; done
digitlab log slow; echo $?
digitlab use cnn; echo $?
git --no-optional-locks diff --name-only
rm filler; dvc repro -q >/dev/null 2>&1 && digitlab compare main slow | head -c 5
"""


@pytest.mark.slow
def test_a_full_disk_gets_one_message_and_loses_nothing(project, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    need(
        shutil.which("unshare") and not project.run(*private, "true", status=None).returncode,
        "no mount namespace",
    )
    (tmp_path / "disk").mkdir()
    done = project.run(*private, "sh", "-c", FILL, "sh", tmp_path / "disk")
    assert done.stdout.split() == ["2"] * 5 + ["Worse"], done.stderr
    assert done.stderr.count("Free some disk space") == 5, done.stderr


def test_a_damaged_results_file_is_mended_by_repro(project):
    (project.root / "results/test_predictions.csv").write_text("<<<<<<< HEAD")
    assert "dvc repro" in project.refuses("log")
    project.repro()
    assert project.status() == ""


def test_deleted_runs_experiments_and_artifacts_come_back(project):
    old = project.digitlab("log").stdout.split()[0]
    project.run("mlflow", "runs", "delete", "--run-id", old)
    new = project.digitlab("log").stdout.split()[0]
    assert new != old
    project.run("mlflow", "experiments", "delete", "--experiment-id", 1)
    shutil.rmtree(project.root / "mlruns")
    assert "Restored" in project.digitlab("log").stderr
    assert "digitlab log REF" in project.refuses("compare", project.runs()[1]["id"])
    shutil.rmtree(project.root / "outputs")
    assert project.finished() == ["0.0001", "0.1", "0.1"]
    assert project.digitlab("compare", project.runs()[0]["id"]).stdout.startswith("Equivalent")
    assert len(list((project.root / "mlruns").rglob("model.keras"))) == 1


def test_a_copy_never_writes_into_the_original(history, project):
    before = sorted((history.root / "mlruns").rglob("*"))
    project.digitlab("sweep", "train.steps=5")
    assert sorted((history.root / "mlruns").rglob("*")) == before
    assert len(list((project.root / "mlruns").rglob("model.keras"))) == 4


def test_a_ruined_store_is_named_and_left_alone(project):
    (project.root / "mlflow.db").write_bytes(b"not a database" * 100)
    assert "Move that file aside" in project.refuses("log")
    assert (project.root / "mlflow.db").read_bytes() == b"not a database" * 100
