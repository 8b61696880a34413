import io
import json
import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import requests

from tests.conftest import free_port, serving
from tests.sandbox import REPOSITORY, Project, blobs


def test_log_rebuilds_runs_from_git_and_adds_the_model_later(clone):
    first = clone.digitlab("log", "main", "slow", "main").stdout
    assert clone.digitlab("log", "main", "slow", "main").stdout == first
    assert clone.finished() == ["0.0001", "0.1"]
    assert clone.sql("SELECT count(*) FROM logged_models") == [(0,)]
    assert "dvc pull" in clone.refuses("promote", "slow")
    clone.repro()
    assert clone.sql("SELECT source_run_id FROM logged_models") == [(first.split()[0],)]


def test_log_takes_the_model_from_dvc(project):
    (project.root / "mlflow.db").unlink()
    project.digitlab("log", "slow")
    assert project.sql("SELECT count(*) FROM logged_models") == [(1,)]


def test_a_run_gains_the_commit_that_holds_it(project):
    before = project.runs()[1]
    assert before["git.dirty"] == "true"
    project.digitlab("log", "slow")
    after, commit = project.runs()[1], project.run("git", "rev-parse", "slow").stdout.strip()
    assert (after["id"], after["git.commit"], after["git.dirty"]) == (before["id"], commit, "false")
    assert len(project.runs()) == 3


def test_any_run_name_is_a_ref(project):
    name = "=a' OR \"b\" LIKE '%é"
    with closing(sqlite3.connect(project.root / "mlflow.db")) as connection, connection:
        old = project.runs()[1]["name"]
        connection.execute("UPDATE runs SET name = ? WHERE name = ?", (name, old))
        connection.execute("UPDATE tags SET value = ? WHERE value = ?", (name, old))
    assert project.digitlab("compare", "main", name).stdout.startswith("Worse")
    assert "is not a Git revision" in project.refuses("compare", "soft%")
    assert (
        pd.read_csv(io.StringIO(project.digitlab("runs", "--format", "csv").stdout))["run"].iloc[-1]
        == f"'{name}"
    )


def test_runs_are_ranked_on_validation_past_the_page_size(project):
    script = "from pipeline import cli, tracking\n"
    script += "import pipeline.tracking.store; tracking.store.RUNS_A_PAGE = 2; cli.main()"
    table = pd.read_csv(
        io.StringIO(project.run(sys.executable, "-c", script, "runs", "--format", "csv").stdout)
    )
    assert len(table) == 3
    assert table["validation_accuracy_mean"].is_monotonic_decreasing
    assert [name for name in table if "." in name] == ["train.learning_rate", "train.seed"]
    assert project.digitlab("runs", "--format", "markdown").stdout.startswith("|")


def test_promotion(project):
    def champion():
        return project.sql("SELECT version FROM registered_model_aliases WHERE alias = 'champion'")

    project.digitlab("promote")
    project.digitlab("promote", "main")
    assert "--force" in project.digitlab("promote", "slow", status=1).stdout
    assert (champion(), len(project.sql("SELECT * FROM model_versions"))) == ([(1,)], 1)
    project.digitlab("promote", "slow", "--force")
    assert champion() == [(2,)]
    assert project.digitlab("promote").stdout.startswith("Better")
    assert (champion(), len(project.sql("SELECT * FROM model_versions"))) == ([(1,)], 2)


def test_force_skips_the_comparison_but_not_the_check_for_a_stale_result(project):
    project.set(train__steps=5)
    assert "stale" in project.refuses("promote", "--force")


def test_of_two_inconclusive_results_only_the_one_ahead_is_promoted(project):
    report = json.loads(project.digitlab("compare", "main", "reseeded", "--format", "json").stdout)
    assert (report["verdict"], report["passes"]) == ("inconclusive", True)
    behind, ahead = ("main", "reseeded") if report["difference"] > 0 else ("reseeded", "main")
    project.digitlab("promote", behind)
    project.digitlab("promote", ahead)
    assert "equivalent or ahead" in project.digitlab("promote", behind, status=1).stdout


def test_a_collapsed_model_does_not_replace_the_champion(digits, tmp_path):
    project = digits.copy(tmp_path / "project")
    project.digitlab("promote")
    shutil.copy(REPOSITORY / "tests/fixtures/mlp.py", project.root / "models")
    project.set(model__name="mlp", train__learning_rate=3.0)
    project.repro()
    assert project.json("results/metrics.json")["test_accuracy"] < 0.7
    for command in (["promote"], ["compare", "champion", "--fail-if-worse"]):
        assert "the kept model fell" in project.digitlab(*command, status=1).stdout.splitlines()[1]


LOAD = """
import json, sys
sys.modules["pipeline"] = None
import mlflow, numpy as np
for uri in sys.argv[1:]:
    model, generic = mlflow.keras.load_model(uri), mlflow.pyfunc.load_model(uri)
    example = generic.input_example
    assert np.allclose(model(example), generic.predict(example))
head = model.layers[-1]
print(json.dumps([head.units, head.activation.__name__, model.count_params(), str(example.dtype)]))
"""


def test_the_model_loads_without_this_package_after_the_project_moves(project, tmp_path):
    project.digitlab("promote")
    moved = Project(shutil.move(project.root, tmp_path / "moved, déjà"))
    moved.digitlab("log")
    uris = f"runs:/{moved.runs()[0]['id']}/model", "models:/mnist@champion"
    printed = moved.run(sys.executable, "-c", LOAD, *uris).stdout.splitlines()[-1]
    assert json.loads(printed) == [3, "softmax", 64 * 3 + 3, "float32"]
    assert not project.root.exists()
    assert all(
        uri.startswith(str(moved.root)) for (uri,) in moved.sql("SELECT artifact_uri FROM runs")
    )
    pinned = (moved.root / "outputs/model/requirements.txt").read_text().split()
    assert pinned and all("==" in line for line in pinned)


def test_serving_takes_either_scale(project):
    port, (images, _) = free_port(), blobs(40, seed=1)
    run = project.digitlab("log").stdout.split()[0]
    command = [
        "mlflow",
        "models",
        "serve",
        "-m",
        f"runs:/{run}/model",
        "--env-manager",
        "local",
        "--port",
        port,
    ]
    with serving(project, port, *command) as server:

        def ask(rows):
            return requests.post(
                f"{server.url}/invocations", json={"inputs": rows.tolist()}, timeout=60
            )

        rows = images.reshape(40, -1)
        whole, unit = (np.array(ask(r).json()["predictions"]) for r in (rows, rows / 255))
        assert unit == pytest.approx(whole, abs=1e-5)
        assert set(whole.argmax(axis=1)) == {0, 1, 2}
        assert ask(rows[:, 1:]).status_code == 400


def test_a_clone_takes_a_revisions_model_from_the_dvc_remote(project, tmp_path):
    project.run("dvc", "remote", "add", "--local", "--default", "shelf", tmp_path / "remote")
    project.run("dvc", "push", "--all-branches")
    clone = project.clone(tmp_path / "clone")
    clone.run("dvc", "remote", "add", "--local", "--default", "shelf", tmp_path / "remote")
    clone.digitlab("log", "slow")
    assert clone.sql("SELECT count(*) FROM logged_models") == [(1,)]
