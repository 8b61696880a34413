"""What makes a result stale and what does not, and what counts as the same result."""

import importlib.metadata
import json
import subprocess

import numpy as np
import pytest

from pipeline import files
from tests.helpers.sandbox import Project, pretend_installed
from tests.helpers.servers import wait_until

THREE_RUNS = ["0.0001", "0.1", "0.1"]  # the learning rates of those in `history`

LOADS_WEIGHTS = """
import numpy
from models import softmax

def build(shape, classes):
    model = softmax.build(shape, classes)
    model.layers[-1].bias.assign(numpy.load("models/bias.npy"))
    return model
"""
WAITS_FOR_A_SAVE = """
import os, pathlib, time
from models.softmax import build

pathlib.Path(os.environ["SIGNAL"], "training").touch()
while not pathlib.Path(os.environ["SIGNAL"], "saved").exists():
    time.sleep(0.05)
"""


def is_current(project, ref="workspace"):
    return project.digitlab("compare", ref, ref, status=None).returncode == 0


def test_terminal_report_and_tracking_code_change_nothing(project):
    for folder in ("cli", "report", "tracking", "commands"):
        for path in (project.root / "pipeline" / folder).rglob("*.py"):
            project.append(path, "# A comment.\n")
    project.append("pipeline/errors.py", "# A comment.\n")
    assert "Running stage" not in project.repro().stdout
    assert is_current(project)
    assert is_current(project, project.commit())


@pytest.mark.slow
def test_a_retraining_that_gives_the_same_weights_is_the_same_run(project):
    project.append("models/softmax.py", "# A comment.\n")
    project.append("pipeline/training/loop.py", "# A comment.\n")
    assert "models/softmax.py, pipeline/training/loop.py" in project.refuses("compare", "main")
    run = project.runs()[0]
    again = project.repro()
    assert "stages.train" in again.stdout and run["id"] in again.stderr
    assert project.finished() == THREE_RUNS
    assert project.digitlab("compare", run["id"]).stdout.startswith("Equivalent")
    assert "identical bits" in project.digitlab("verify", run["id"]).stdout


@pytest.mark.slow
def test_a_run_verifies_from_a_commit_with_the_same_result(clone):
    clone.append("models/softmax.py", "# Never committed.\n")
    clone.repro()
    clone.run("git", "checkout", ".")
    assert "identical bits" in clone.digitlab("verify", clone.runs()[0]["id"]).stdout


@pytest.mark.parametrize("kept_in", ["Git", "DVC"])
@pytest.mark.slow
def test_a_weights_file_is_part_of_the_code(project, kept_in):
    def save_weights(value):
        np.save(project.root / "models/bias.npy", np.array([value, 0, 0]))
        if kept_in == "DVC":
            project.run("dvc", "add", "models/bias.npy")

    (project.root / "models/biased.py").write_text(LOADS_WEIGHTS)
    save_weights(1.0)
    project.set(model__name="biased")
    project.repro()
    trained = project.commit()
    assert is_current(project, trained)
    assert "identical bits" in project.digitlab("verify", trained).stdout

    save_weights(2.0)
    assert "the code changed (models/bias.npy" in project.refuses("compare", trained)
    assert "models/bias.npy" in project.refuses("compare", trained, project.commit())
    project.repro()
    assert "Changed: code (models/bias.npy" in project.digitlab("compare", trained).stdout


def test_a_file_that_the_model_does_not_use_changes_nothing(project, own_cache):
    project.repro("--force", "--single-item", "train")  # this fills the cache
    (project.root / "models/.DS_Store").write_text("stray")
    (project.root / "models/vocabulary.txt").write_text("new")
    (project.root / "models/unfinished.py").write_text("def build(")
    project.append("models/cnn.py", "# A comment.\n")
    assert is_current(project) and is_current(project, project.commit())
    again = project.repro()
    assert "3 seeds from the cache" in again.stderr and "stages.evaluate" not in again.stdout

    (project.root / "models/__init__.py").write_text("")
    assert "models/__init__.py" in project.refuses("compare", "main")
    assert not is_current(project, project.commit())


def test_new_readers_count_only_if_they_give_another_data_set(project):
    def compare(status):
        return project.run("python", "-m", "pipeline", "compare", "main", status=status)

    project.append("pipeline/data/sources.py", "# A comment.\n")
    compare(status=0)
    again = project.repro().stdout
    assert "stages.download" in again and "stages.train" not in again

    project.edit("pipeline/data/sources.py", "settings.holdout", "2 * settings.holdout")
    assert "digitlab now reads blobs.npz differently" in compare(status=2).stderr
    assert "stages.train" in project.repro().stdout


@pytest.mark.slow
def test_a_users_own_pipeline_folder_is_not_taken_for_digitlabs(tmp_path):
    Project(tmp_path).digitlab("init", "new")
    project = Project(tmp_path / "new")
    project.use_blobs()
    theirs = ("__init__.py", "training/__init__.py", "data/__init__.py", "stages/train.py")
    files.write(project.root / "pipeline", dict.fromkeys(theirs, b"raise SystemExit('theirs')"))
    project.repro("evaluate")
    assert is_current(project) and is_current(project, project.commit())
    assert "identical bits" in project.digitlab("verify", "HEAD").stdout


def test_a_raised_pin_makes_a_result_stale(project):
    project.edit("requirements.txt", "requests==", "requests>=")
    assert is_current(project)
    keras = importlib.metadata.version("keras")
    project.edit("requirements.txt", "keras==", "keras==3.99.0  # was ")
    assert f"keras was {keras} and is now pinned to 3.99.0" in project.refuses("compare", "main")
    assert not is_current(project, project.commit())
    again = project.repro()
    assert "stages.train" in again.stdout
    assert f"pins keras 3.99.0, but {keras} is installed" in again.stderr


@pytest.mark.slow
def test_an_installed_upgrade_makes_the_workspace_stale_but_no_commit(project, tmp_path):
    pretend_installed(project, tmp_path / "site", "numpy", "2.99.0")
    assert "and is now 2.99.0" in project.refuses("compare", "main")
    assert is_current(project, "main")
    project.repro("--force")
    report = json.loads(project.digitlab("compare", "main", "--format", "json").stdout)
    assert report["changed"]["libraries"]["numpy"][1] == "2.99.0"
    assert project.finished() == THREE_RUNS


@pytest.mark.slow
def test_a_project_from_init_retrains_after_a_library_upgrade(tmp_path):
    Project(tmp_path).digitlab("init", "new")
    project = Project(tmp_path / "new")
    project.use_blobs()
    project.repro("evaluate")
    pretend_installed(project, tmp_path / "site", "keras", "3.99.0")
    assert not is_current(project)
    assert "stages.train" in project.repro("evaluate").stdout
    assert is_current(project)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("params.yaml", lambda project: project.set(train__learning_rate=0.2)),
        ("models/softmax.py", lambda project: project.edit("models/softmax.py", "zeros", "ones")),
    ],
)
@pytest.mark.slow
def test_a_save_during_training_fails_the_stage(project, tmp_path, name, save):
    (project.root / "models/waits.py").write_text(WAITS_FOR_A_SAVE)
    project.set(model__name="waits")
    project.env["SIGNAL"] = tmp_path
    with project.start("dvc", "repro", stderr=subprocess.PIPE) as process:
        wait_until((tmp_path / "training").exists)
        save(project)
        (tmp_path / "saved").touch()
        assert f"{name} changed while the train stage ran" in process.communicate()[1]
    assert process.returncode
    assert "Running stage 'train'" in project.repro().stdout
    assert is_current(project)


def test_a_stage_of_the_users_own_and_no_tracking_section(project):
    text = (project.root / "params.yaml").read_text().partition("tracking:")[0]
    (project.root / "params.yaml").write_text(text + "export:\n  word: hello\n")
    own_stage = "  export:\n    cmd: echo ${export.word} > word.txt\n    outs: [word.txt]\n"
    project.edit("dvc.yaml", "stages:\n", f"stages:\n{own_stage}")
    assert "stages.train" not in project.repro().stdout
    assert (project.root / "word.txt").read_text() == "hello\n"
    assert project.digitlab("runs").stdout.count("softmax-") == 3
    assert "identical bits" in project.digitlab("verify", project.commit()).stdout
