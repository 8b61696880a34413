"""What users stored with an earlier release, in real projects made by that release's code."""

import io
import json
import re
import sys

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
from tests.helpers.sandbox import REPOSITORY, Project, blobs

RELEASES = {1: "04b04b7", 2: "c47b7c6"}  # by result format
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


@pytest.mark.parametrize("number", RELEASES)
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


def check_out(release, folder):
    """Return a real clone of this repository, with `main` at the release."""
    repository = Project(REPOSITORY)
    found = repository.run("git", "cat-file", "-e", release, status=None)
    need(found.returncode == 0, f"this checkout lacks commit {release}")
    repository.run("git", "clone", "--quiet", "--no-checkout", ".", folder)
    project = Project(folder)
    project.run("git", "checkout", "--quiet", "-B", "main", release)
    return project


def old_digitlab(project, *arguments):
    return project.run(sys.executable, "-P", "-m", "pipeline", *arguments)


def train_and_promote(project, format_number):
    project.use_blobs()
    project.repro()
    old_digitlab(project, "promote")
    assert project.json("results/result.json")["format"] == format_number
    return project.commit()


def changelog_commands(kind):
    changelog = (REPOSITORY / "CHANGELOG.md").read_text()
    script = re.search(rf"In an? {kind}.*?```sh\n(.*?)```", changelog, re.DOTALL)[1]
    return [line.partition("#")[0].strip() for line in script.splitlines()]


def check_all_still_works(project, old_commit, tmp_path):
    """Call this after the changelog's steps."""
    old_run, _ = project.runs()
    old_metrics = project.run("git", "show", f"{old_commit}:results/metrics.json").stdout
    assert project.json("results/result.json")["format"] == FORMAT
    assert project.status() == ""

    for ref in (old_commit, old_run["id"], "champion"):
        report = json.loads(project.digitlab("compare", ref, "--format", "json").stdout)
        assert (report["difference"], report["changed"]["params"]) == (0, {})
        assert project.digitlab("verify", ref).stdout.startswith("Reproduced")
    assert project.digitlab("log", old_commit).stdout.startswith(old_run["id"])
    project.set(review__metric="balanced_accuracy")
    runs = pd.read_csv(io.StringIO(project.digitlab("runs", "--format", "csv").stdout))
    assert (len(runs), runs["test_balanced_accuracy_mean"].nunique()) == (2, 1)
    assert runs["test_balanced_accuracy_mean"].notna().all()

    images, labels = blobs(600, seed=1)
    forms.frame(images, labels).iloc[:, 1:].to_csv(tmp_path / "rows.csv", index=False)
    for ref in (old_commit, "champion"):
        done = project.digitlab("predict", tmp_path / "rows.csv", "--model", ref, "--format", "csv")
        accuracy = (pd.read_csv(io.StringIO(done.stdout))["label"] == labels).mean()
        assert accuracy == pytest.approx(json.loads(old_metrics)["test_accuracy"], abs=1e-6)
    assert "version 2" in project.digitlab("promote").stdout
    assert "version 1" in project.digitlab("promote", old_commit).stdout


def commit_this_release(project):
    """Commit the working tree under test on top of the old release, as origin/main."""
    project.run("git", "checkout", "--quiet", "--detach")
    project.run("git", "rm", "--quiet", "-r", ".")
    names = Project(REPOSITORY).run("git", "ls-files", "-co", "--exclude-standard").stdout
    files.write(project.root, files.read(REPOSITORY, *names.splitlines()))
    project.run("git", "update-ref", "refs/remotes/origin/main", project.commit())
    project.run("git", "checkout", "--quiet", "main")


@pytest.mark.slow
@pytest.mark.parametrize(("number", "release"), RELEASES.items())
def test_a_clone_of_an_earlier_release(number, release, tmp_path):
    project = check_out(release, tmp_path / "clone")
    commit_this_release(project)
    project.env["PYTHONPATH"] = project.root
    old_commit = train_and_promote(project, number)
    project.env = {}
    assert "merging the new release" in project.refuses("init", "--upgrade", ".")

    for command in changelog_commands("clone"):
        if command.startswith("git merge"):
            project.run("bash", "-c", command, status=1)  # both sides have trained
        elif not command.startswith(("git fetch", "make setup")):
            project.run("bash", "-c", command)
    project.run("git", "grep", "<<<<<<<", "--", "dvc.lock", "results", "params.yaml", status=1)
    check_all_still_works(project, old_commit, tmp_path)
    assert "identical bits" in project.digitlab("verify", old_commit).stdout


@pytest.mark.slow
@pytest.mark.parametrize(("number", "release"), RELEASES.items())
def test_a_project_from_an_earlier_init(number, release, tmp_path):
    installed = {"PYTHONPATH": check_out(release, tmp_path / "old").root}
    old_digitlab(Project(tmp_path, installed), "init", "team")
    project = Project(tmp_path / "team", installed)
    own_stage = "  # Ours.\n  notes:\n    cmd: echo done > notes.txt\n    outs: [notes.txt]\n"
    project.edit("dvc.yaml", "stages:\n", f"stages:\n{own_stage}")
    project.append("recipes/cnn.yaml", "# Ours.\n")
    project.append(".gitignore", "/ours\n")
    deleted = ["recipes/expert.yaml", "datasets/fashion-mnist.yaml"]
    deleted += ["models/deep.py", ".github/workflows/digitlab.yaml"] if number > 1 else []
    for name in deleted:
        (project.root / name).unlink()
    old_commit = train_and_promote(project, number)
    own_params = (project.root / "params.yaml").read_bytes()

    project.env = {}  # the new release is installed
    assert "stale" in project.refuses("compare", old_commit)
    (project.root / "pipeline.py").write_text("raise SystemExit('the team has one of its own')")
    for command in changelog_commands("project from `digitlab init`"):
        project.run("bash", "-c", command)
    assert "already up to date" in project.digitlab("init", "--upgrade", ".").stderr
    assert (project.root / "params.yaml").read_bytes() == own_params
    assert own_stage in (project.root / "dvc.yaml").read_text()
    assert "# Ours." in (project.root / "recipes/cnn.yaml").read_text()
    assert "/ours" in (project.root / ".gitignore").read_text()
    assert not any((project.root / name).exists() for name in deleted)

    check_all_still_works(project, old_commit, tmp_path)
    project.edit("models/softmax.py", "zeros", "ones")
    assert "stages.train" in project.repro().stdout


def test_upgrade_leaves_another_kind_of_folder_alone(tmp_path):
    files.write(tmp_path, {"dvc.yaml": b"stages: {}\n", "params.yaml": b"a: 1\n"})
    assert "not a digitlab project" in Project(tmp_path).refuses("init", "--upgrade", ".")
    assert len(files.read(tmp_path)) == 2


@pytest.mark.slow
def test_a_model_that_does_not_load_is_not_promoted(tmp_path):
    """Format 1 saved a custom layer in a way that nothing else could load."""
    project = check_out(RELEASES[1], tmp_path / "clone")
    project.append("pipeline/model/networks.py", CUSTOM_NETWORK)
    project.use_blobs()
    project.set(model__name="custom")
    project.repro()
    assert "does not load through MLflow" in project.refuses("promote", "--force")
    assert project.sql("SELECT * FROM model_versions") == []
