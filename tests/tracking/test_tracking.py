import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import requests

from pipeline.results.snapshot import Snapshot
from tests.helpers.sandbox import REPOSITORY, Project, blobs
from tests.helpers.servers import free_port, serving


@pytest.mark.slow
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
    project.set(train__steps=50)
    project.repro()
    before = project.runs()[-1]
    assert before["git.dirty"] == "true" and "mlflow.source.git.commit" not in before

    project.run("git", "switch", "--quiet", "--create", "later")
    project.commit()
    for amend in (False, True):
        if amend:
            project.run("git", "commit", "--quiet", "--amend", "--message", "Reworded")
        project.digitlab("runs")
        after, commit = project.runs()[-1], project.run("git", "rev-parse", "HEAD").stdout.strip()
        assert (after["id"], after["git.dirty"]) == (before["id"], "false")
        assert (after["mlflow.source.git.commit"], after["git.branch"]) == (commit, "later")
    assert len(project.runs()) == 4


def test_a_run_has_its_training_time_and_a_summary_and_its_model_has_its_figures(history):
    run = history.runs()[0]
    ((duration,),) = history.sql(
        "SELECT end_time - start_time FROM runs WHERE name = ?", run["name"]
    )
    assert duration > 0
    metrics = history.json("results/metrics.json")
    mean = f"**{metrics['validation_accuracy_mean']:.2%} validation accuracy**"
    assert run["mlflow.note.content"].startswith(mean)
    of_model = "FROM logged_model_{} JOIN logged_models USING (model_id) WHERE source_run_id = ?"
    figures = history.sql(
        f"SELECT metric_name, metric_value {of_model.format('metrics')}", run["id"]
    )
    assert metrics.items() <= dict(figures).items()
    settings = history.sql(f"SELECT param_key, param_value {of_model.format('params')}", run["id"])
    assert dict(settings)["train.steps"] == "100"


def test_a_run_that_was_not_trained_here_shows_no_duration_until_it_is(clone):
    clone.digitlab("log")
    assert clone.sql("SELECT end_time, status FROM runs") == [(None, "FINISHED")]
    clone.repro()
    seconds = sum(clone.json("outputs/times.json").values())
    assert clone.sql("SELECT end_time - start_time FROM runs") == [(round(1000 * seconds),)]
    assert clone.sql("SELECT count(*) FROM metrics WHERE key = 'test_accuracy'") == [(1,)]


def test_curves_from_a_part_of_the_split_say_so(digits):
    curves = digits.sql("SELECT DISTINCT key FROM metrics WHERE key LIKE 'curve_validation%'")
    assert len(curves) == 2 and all(name.endswith("_on_1000_examples") for (name,) in curves)


def test_any_run_name_is_a_ref(project):
    name = "=a' OR \"b\" LIKE '%é"
    old = project.runs()[1]["name"]
    project.sql("UPDATE runs SET name = ? WHERE name = ?", name, old)
    project.sql("UPDATE tags SET value = ? WHERE value = ?", name, old)
    assert project.digitlab("compare", "main", name).stdout.startswith("Worse")
    assert "is not a Git revision" in project.refuses("compare", "soft%")
    assert (
        pd.read_csv(io.StringIO(project.digitlab("runs", "--format", "csv").stdout))["run"].iloc[-1]
        == f"'{name}"
    )


def test_runs_are_ranked_on_validation_past_the_page_size(project):
    script = "from pipeline import cli, tracking\n"
    script += "import pipeline.tracking.store; tracking.store.RUNS_PER_PAGE = 2; cli.main()"
    table = pd.read_csv(
        io.StringIO(project.run("python", "-c", script, "runs", "--format", "csv").stdout)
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

    first, second = (text for (text,) in project.sql("SELECT description FROM model_versions"))
    assert first.startswith("**Promoted over version 2**") and "Better: " in first
    assert "**Promoted as the first champion**" in first
    assert second.startswith("**Promoted by force over version 1**") and "Worse: " in second
    assert dict(project.sql("SELECT key, value FROM model_version_tags WHERE version = 2")) == {
        "forced": "true",
        "replaced": "1",
        "verdict": "worse",
    }
    linked = project.sql("SELECT tag_value FROM logged_model_tags WHERE tag_key LIKE '%Versions'")
    assert sorted(json.loads(value)[0]["version"] for (value,) in linked) == [1, 2]


@pytest.mark.slow
def test_a_registered_run_is_never_deleted(project):
    def delete(run):
        project.sql("UPDATE runs SET lifecycle_stage = 'deleted' WHERE run_uuid = ?", run)

    old = project.runs()[0]["id"]
    delete(old)
    project.digitlab("promote")
    ((registered,),) = project.sql("SELECT run_id FROM model_versions")
    project.sql("UPDATE runs SET lifecycle_stage = 'active' WHERE run_uuid = ?", old)
    assert project.digitlab("log").stdout.split()[0] == registered != old
    delete(registered)
    assert project.digitlab("log").stdout.split()[0] == registered

    project.run("mlflow", "runs", "delete", "--run-id", registered)
    project.run(
        "mlflow",
        "gc",
        "--backend-store-uri",
        "sqlite:///mlflow.db",
        "--tracking-uri",
        "sqlite:///mlflow.db",
    )
    assert "`mlflow gc`" in project.refuses("promote")
    assert "is version 2" in project.digitlab("promote", "--force").stdout


def test_an_experiment_named_as_a_path_is_promoted_into_a_registry_that_is_apart(project):
    project.set(tracking__experiment="/Users/me/digits")
    project.env["MLFLOW_REGISTRY_URI"] = "sqlite:///registry.db"
    done = project.digitlab("promote", cwd=project.root / "models")
    assert done.stdout.startswith("models:/Users-me-digits@champion is version 1")
    assert project.sql("SELECT * FROM model_versions") == []
    assert (project.root / "registry.db").exists()
    assert project.digitlab("compare", "champion").stdout.startswith("Equivalent")
    project.run("python", "-c", LOAD, "models:/Users-me-digits@champion")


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


@pytest.mark.slow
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
    printed = moved.run("python", "-c", LOAD, *uris).stdout.splitlines()[-1]
    assert json.loads(printed) == [3, "softmax", 64 * 3 + 3, "float32"]
    assert not project.root.exists()
    assert all(
        uri.startswith(str(moved.root)) for (uri,) in moved.sql("SELECT artifact_uri FROM runs")
    )
    pinned = (moved.root / "outputs/model/requirements.txt").read_text().split()
    assert pinned and all("==" in line for line in pinned)


@pytest.mark.slow
def test_mlflow_serves_rows_of_either_scale_and_refuses_others(project):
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
        for scaled in (rows / 127.5 - 1, (rows - rows.mean()) / rows.std(), rows * 257.0):
            assert ask(scaled).status_code == 400


def test_a_clone_takes_a_revisions_model_from_the_dvc_remote(project, tmp_path):
    project.run("dvc", "remote", "add", "--local", "--default", "shelf", tmp_path / "remote")
    project.run("dvc", "push", "--all-branches")
    clone = project.clone(tmp_path / "clone")
    clone.run("dvc", "remote", "add", "--local", "--default", "shelf", tmp_path / "remote")
    clone.digitlab("log", "slow")
    assert clone.sql("SELECT count(*) FROM logged_models") == [(1,)]


@pytest.mark.slow
def test_a_project_in_a_sub_folder_takes_a_revisions_model_from_dvc(tmp_path):
    shell = Project(tmp_path)
    shell.run("git", "init", "--quiet", "repository")
    shell.digitlab("init", "repository/vision")
    project = Project(tmp_path / "repository/vision")
    project.use_blobs()
    project.repro("evaluate")
    commit = project.commit()
    model = Snapshot(project.root).read_model()
    shutil.rmtree(project.root / "outputs")
    assert Snapshot(project.root, commit).read_model() == model

    project.run("dvc", "remote", "add", "--local", "--default", "shelf", tmp_path / "remote")
    assert Snapshot(project.root, commit).read_model() == model
    project.run("dvc", "push")
    shutil.rmtree(project.root / ".dvc/cache")
    assert Snapshot(project.root, commit).read_model() == model


LINK_A_VERSION = """
import sys, mlflow
from pipeline.tracking.registry import VERSIONS_TAG
mlflow.register_model(f"models:/{sys.argv[1]}", "other")
print(mlflow.get_logged_model(sys.argv[1]).tags[VERSIONS_TAG])
"""


def test_mlflow_links_a_model_to_its_versions_as_promote_does(project):
    (model_id,), *_ = project.sql("SELECT model_id FROM logged_models")
    printed = project.run("python", "-c", LINK_A_VERSION, model_id).stdout
    assert json.loads(printed) == [{"name": "other", "version": 1}]


@pytest.mark.slow
def test_the_store_can_be_created_twice_in_one_process(clone):
    script = "import pathlib; from pipeline.refs.references import open_store\n"
    script += "for _ in range(2):\n"
    script += "    pathlib.Path('mlflow.db').unlink(missing_ok=True)\n"
    script += "    with open_store(pathlib.Path.cwd()): pass"
    clone.run("python", "-c", script)
    assert clone.runs() == []
    assert not (clone.root / "mlflow.db.draft").exists()
