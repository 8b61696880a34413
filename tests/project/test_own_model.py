"""A team's own network, through every command, in a project from `digitlab init`."""

import io
import json
import re
import shutil
import sys

import pandas as pd
import pytest

from pipeline import params
from tests.helpers import forms
from tests.helpers.sandbox import REPOSITORY, Project, blobs

LOAD = """
import sys
sys.modules["pipeline"] = sys.modules["models"] = None
import mlflow, numpy as np, pandas as pd
uri, rows = "models:/" + sys.argv[1] + "@champion", pd.read_csv(sys.argv[2]).to_numpy()
model = mlflow.keras.load_model(uri)
answers = mlflow.pyfunc.load_model(uri).predict(rows.astype("float32"))
assert np.allclose(model(rows), answers) and np.allclose(model.predict(rows, verbose=0), answers)
print(answers.argmax(axis=1).tolist())
"""


@pytest.fixture
def project(tmp_path):
    """It lies in a sub-folder of its Git repository."""
    shell = Project(tmp_path)
    shell.run("git", "init", "--quiet", "--initial-branch=main", "repository")
    shell.digitlab("init", "repository/vision")
    project = Project(tmp_path / "repository/vision")
    project.use_blobs()
    shutil.copy(REPOSITORY / "tests/fixtures/residual.py", project.root / "models")
    project.set(model__name="residual", model__filters=4, train__learning_rate=0.02)
    return project


@pytest.mark.slow
def test_a_residual_network_with_a_custom_layer_goes_through_every_command(project, tmp_path):
    project.repro()
    first = project.commit()
    accuracy = project.json("results/metrics.json")["test_accuracy"]
    assert accuracy > 0.6
    assert project.runs()[0]["model.filters"] == "4"
    project.repro("--force")
    assert project.status() == ""

    swept = project.digitlab("sweep", "model.filters=2,4", "model.blocks=1,2").stdout
    rows = [line.split() for line in swept.splitlines()[2:6]]
    assert len({row[0] for row in rows}) == 4
    project.set(model__filters=2, model__blocks=2)
    assert next(row[0] for row in rows if row[1:3] == ["2", "2"]) in project.repro().stderr
    project.commit()

    report = [line.split() for line in project.digitlab("compare", first).stdout.splitlines()]
    assert ["model.filters", "4", "2"] in report
    assert ["model.blocks", "not", "set", "2"] in report
    assert "identical bits" in project.digitlab("verify", first).stdout

    images, labels = blobs(600, seed=1)
    forms.frame(images, labels).iloc[:, 1:].to_csv(rows_file := tmp_path / "rows.csv", index=False)
    (project.root / "mlflow.db").unlink()  # so the model must come from DVC's cache
    table = project.digitlab("predict", rows_file, "--model", first, "--format", "csv").stdout
    predicted = pd.read_csv(io.StringIO(table))["label"]
    assert (predicted == labels).mean() == pytest.approx(accuracy, abs=1e-6)

    project.digitlab("promote", first)
    shutil.rmtree(project.root / "models")
    ((name,),) = project.sql("SELECT name FROM registered_models")
    printed = project.run(sys.executable, "-c", LOAD, name, rows_file).stdout
    assert json.loads(printed.splitlines()[-1]) == predicted.tolist()


def test_an_error_in_the_model_is_one_message_with_the_users_line(project):
    project.edit("models/residual.py", "Dropout(0.1)", "Dropout(rate)")
    error = project.repro(status=255).stderr
    assert "models/residual.py, line 23: x = layers.Dropout(rate)" in error
    assert "NameError: name 'rate' is not defined" in error


def test_code_outside_models_is_out_of_reach(project):
    (project.root / "helpers.py").write_text("RATE = 0.1")
    project.edit("models/residual.py", "import keras", "import helpers, keras")
    assert "move it into models/" in project.repro(status=255).stderr


def test_the_manuals_example_trains(project):
    manual = (REPOSITORY / "docs/own-model.md").read_text()
    code, settings = re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL)
    (project.root / "models/mlp.py").write_text(code)
    project.digitlab("use", "softmax")
    project.set(**params.flatten(params.read_yaml(settings, "the manual")), train__steps=100)
    project.repro()
    assert project.runs()[0]["model.units"] == "256"
