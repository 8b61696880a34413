"""What users stored with an earlier release, in real projects made by that release's code."""

import io
import json
import shutil
import sys
import tarfile

import pandas as pd
import pytest

from pipeline import files, params
from pipeline.commands.verify import consistency
from pipeline.errors import Damaged, Problem
from pipeline.results import comparison
from pipeline.results.result import FORMAT, Result
from pipeline.results.snapshot import Snapshot
from pipeline.training import export
from tests.helpers import forms
from tests.helpers.machine import need
from tests.helpers.sandbox import PARTS, REPOSITORY, Project, blobs

FORMAT_1 = "04b04b7"
BEFORE_NAMES = "6998024"
FIXTURES = REPOSITORY / "tests" / "fixtures"

CUSTOM_NETWORK = """

class Double(layers.Layer):
    def call(self, x):
        return 2 * x


def custom(shape, classes):
    return [Double(), *softmax(shape, classes)]
"""


@pytest.mark.parametrize(
    ("number", "name"), [(1, "softmax-lr0.1-b100-a122ee"), (2, "softmax-lr0.1-b100-5fc86c")]
)
def test_a_released_result_opens_whole_and_keeps_its_run(number, name):
    content = files.read(FIXTURES / f"format-{number}/results")
    result = Result.open(content, "the fixture")
    assert (result.format, result.name, result.files) == (number, name, content)
    assert result.provenance.params["train.steps"] == 100
    assert list(map(len, result.curves)) == [10, 10, 10]
    assert not list(consistency.figure_faults(result))
    if number > 1:
        assert result.sources("test")[0].startswith("x_test[")
        assert len(result.examples("test")) == len(result.predictions("test").labels)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_released_model_and_its_parameters_open(number):
    fixture = FIXTURES / f"format-{number}"
    result = Result.open(files.read(fixture / "results"), "the fixture")
    model = files.read(fixture / "model")
    images, labels = blobs(60, seed=1)
    predicted = export.classify(model, images.reshape(60, -1)).argmax(axis=1)
    assert result.owns(model)
    assert (predicted == labels).mean() == pytest.approx(result.metrics["test_accuracy"], abs=1e-6)
    assert result.provenance.params.items() <= params.load(fixture).flat().items()


def test_a_format_2_result_from_before_names_keeps_its_run_and_compares():
    snapshot = Snapshot(REPOSITORY, BEFORE_NAMES)
    need(snapshot.read("results"), f"this checkout lacks commit {BEFORE_NAMES}")
    old, new = snapshot.read_result("then"), Snapshot(REPOSITORY).read_result("now")
    assert (old.format, old.lists_examples, old.name) == (2, False, "softmax-lr0.5-b100-8e42e1")
    assert old.provenance.data.preparation == new.provenance.data.preparation
    compared = comparison.of_results(("then", "now"), (old, new), "accuracy")
    assert compared.sources == new.sources("test")


def test_a_newer_format_and_a_damaged_file_are_refused():
    content = files.read(FIXTURES / "format-1/results")
    with pytest.raises(Problem, match=f"has format {FORMAT + 1}.*Upgrade digitlab"):
        Result.open(content | {"result.json": files.to_json({"format": FORMAT + 1})}, "here")
    for name in content:
        with pytest.raises(Damaged, match=f"{name} in here.*dvc repro"):
            Result.open(content | {name: content[name][:-20]}, "here")


@pytest.fixture
def old_source(tmp_path):
    repository, archive = Project(REPOSITORY), tmp_path / "old.tar"
    archived = repository.run("git", "archive", "--output", archive, FORMAT_1, status=None)
    need(archived.returncode == 0, f"this checkout lacks commit {FORMAT_1}")
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path / "old", filter="data")
    return tmp_path / "old"


def old_digitlab(project, *arguments):
    return project.run(sys.executable, "-m", "pipeline", *arguments)


def train_and_promote(project):
    project.use_blobs()
    project.repro()
    old_digitlab(project, "promote")
    assert project.json("results/result.json")["format"] == 1
    return project.commit()


def check_all_still_works(project, old_commit, tmp_path):
    """After an upgrade, and before the first `dvc repro` with the new release."""
    (old_run,) = project.runs()
    old_accuracy = project.json("results/metrics.json")["test_accuracy"]
    assert "stale" in project.refuses("compare", old_commit)
    project.repro()
    assert project.json("results/result.json")["format"] == FORMAT
    project.commit()

    for ref in (old_commit, old_run["id"], "champion"):
        report = json.loads(project.digitlab("compare", ref, "--format", "json").stdout)
        assert (report["difference"], report["changed"]["params"]) == (0, {})
    assert project.digitlab("log", old_commit).stdout.startswith(old_run["id"])
    project.set(review__metric="balanced_accuracy")
    runs = pd.read_csv(io.StringIO(project.digitlab("runs", "--format", "csv").stdout))
    assert (len(runs), runs["test_balanced_accuracy_mean"].nunique()) == (2, 1)
    assert runs["test_balanced_accuracy_mean"].notna().all()

    images, labels = blobs(600, seed=1)
    forms.frame(images, labels).iloc[:, 1:].to_csv(tmp_path / "rows.csv", index=False)
    for ref in (old_commit, "champion"):
        done = project.digitlab("predict", tmp_path / "rows.csv", "--model", ref, "--format", "csv")
        predicted = pd.read_csv(io.StringIO(done.stdout))["label"]
        assert (predicted == labels).mean() == pytest.approx(old_accuracy, abs=1e-6)
    assert "version 2" in project.digitlab("promote").stdout
    assert "version 1" in project.digitlab("promote", old_commit).stdout


def merge_this_release(project):
    shutil.rmtree(project.root / "pipeline")
    for part in set(PARTS) - {"params.yaml"}:
        if (REPOSITORY / part).is_dir():
            shutil.copytree(REPOSITORY / part, project.root / part, dirs_exist_ok=True)
        else:
            shutil.copy(REPOSITORY / part, project.root / part)


@pytest.mark.slow
def test_a_clone_of_format_1(old_source, tmp_path):
    project = Project(old_source)
    project.run("git", "init", "--quiet", "--initial-branch=main")
    old_commit = train_and_promote(project)
    assert "merging the new release" in project.refuses("init", "--upgrade", ".")
    merge_this_release(project)
    check_all_still_works(project, old_commit, tmp_path)
    assert "identical bits" in project.digitlab("verify", old_commit).stdout


@pytest.mark.slow
def test_a_project_from_the_init_of_format_1(old_source, tmp_path):
    old_digitlab(Project(old_source), "init", tmp_path / "team")
    project = Project(tmp_path / "team", {"PYTHONPATH": old_source})
    own_stage = "  # Ours.\n  notes:\n    cmd: echo done > notes.txt\n    outs: [notes.txt]\n"
    project.edit("dvc.yaml", "stages:\n", f"stages:\n{own_stage}")
    project.append("recipes/cnn.yaml", "# Ours.\n")
    project.append(".gitignore", "/ours\n")
    old_commit = train_and_promote(project)
    own_params = (project.root / "params.yaml").read_bytes()

    project.env = {}  # the new release is installed
    assert "digitlab init --upgrade" in project.repro(status=255).stderr
    assert "models/softmax.py" in project.digitlab("init", "--upgrade", ".").stdout
    assert "already up to date" in project.digitlab("init", "--upgrade", ".").stderr
    assert (project.root / "params.yaml").read_bytes() == own_params
    assert own_stage in (project.root / "dvc.yaml").read_text()
    assert "# Ours." in (project.root / "recipes/cnn.yaml").read_text()
    assert "/ours" in (project.root / ".gitignore").read_text()

    check_all_still_works(project, old_commit, tmp_path)
    assert project.digitlab("verify", old_commit).stdout.startswith("Reproduced")
    project.edit("models/softmax.py", "zeros", "ones")
    assert "stages.train" in project.repro().stdout


def test_upgrade_leaves_another_kind_of_folder_alone(tmp_path):
    files.write(tmp_path, {"dvc.yaml": b"stages: {}\n", "params.yaml": b"a: 1\n"})
    assert "not a digitlab project" in Project(tmp_path).refuses("init", "--upgrade", ".")
    assert len(files.read(tmp_path)) == 2


@pytest.mark.slow
def test_a_model_that_does_not_load_is_not_promoted(old_source):
    """Format 1 saved a custom layer in a way that nothing else could load."""
    project = Project(old_source)
    project.run("git", "init", "--quiet", "--initial-branch=main")
    project.append("pipeline/model/networks.py", CUSTOM_NETWORK)
    project.use_blobs()
    project.set(model__name="custom")
    project.repro()
    assert "does not load through MLflow" in project.refuses("promote", "--force")
    assert project.sql("SELECT * FROM model_versions") == []
