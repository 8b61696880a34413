"""Working together: the review workflows, and merges."""

import json
import shutil

import pytest

from pipeline import params
from tests.helpers.sandbox import REPOSITORY, Project

OURS = REPOSITORY / ".github/workflows/review.yaml"
TEMPLATE = REPOSITORY / "pipeline/commands/init/workflow.yaml"


def read(path):
    return params.read_yaml(path.read_bytes(), path.name)


def scripts(path):
    steps = [step for job in read(path)["jobs"].values() for step in job["steps"]]
    return [step["run"] for step in steps if "run" in step]


def run_step(project, path, start, **options):
    (script,) = (script for script in scripts(path) if script.startswith(start))
    return project.run("bash", "-eo", "pipefail", "-c", script, **options)


@pytest.mark.parametrize("path", [OURS, TEMPLATE])
def test_it_can_only_read_and_pastes_nothing_into_a_shell(path):
    assert read(path)["permissions"] == {"contents": "read"}
    assert not any("${{" in script for script in scripts(path))


def test_it_fetches_data_that_is_in_git_lfs():
    checkout = read(TEMPLATE)["jobs"]["result"]["steps"][0]
    assert checkout["with"]["lfs"] is True


@pytest.mark.parametrize("path", [OURS, TEMPLATE])
def test_it_fails_a_worse_or_stale_branch_and_passes_a_harmless_one(clone, tmp_path, path):
    clone.env = {"BASE": "origin/main", "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
    for branch, status in (("slow", 1), ("reseeded", 0)):
        clone.run("git", "checkout", "--detach", f"origin/{branch}")
        run_step(clone, path, "digitlab compare", status=status)
    assert (tmp_path / "summary").read_text().startswith("**Worse**")
    clone.set(train__steps=5)
    clone.commit()
    run_step(clone, path, "digitlab compare", status=2)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda project: project.set(train__steps=5), "is stale"),
        (lambda project: shutil.rmtree(project.root / "results"), "There is no result"),
    ],
)
def test_a_pull_request_can_fix_its_base(clone, tmp_path, spoil, cause):
    spoil(clone)
    clone.env = {"BASE": clone.commit(), "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
    clone.run("git", "revert", "--no-edit", "HEAD")
    run_step(clone, OURS, "digitlab compare")
    summary = (tmp_path / "summary").read_text()
    assert summary.startswith("Nothing to compare with") and cause in summary
    clone.env["BASE"] = "origin/no-such-branch"
    run_step(clone, OURS, "digitlab compare", status=2)


@pytest.mark.slow
def test_the_workflow_from_init_suits_its_project(tmp_path):
    """The project lies in a sub-folder, its data is in a DVC remote, and pip used a git+ URL."""
    origin = {"url": "https://ann:hunter2@example.com/digitlab.git"}
    origin["vcs_info"] = {"vcs": "git", "commit_id": "abc123"}
    metadata = tmp_path / "site/digitlab-9.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: digitlab\nVersion: 9\n")
    (metadata / "direct_url.json").write_text(json.dumps(origin))
    shell = Project(tmp_path, {"PYTHONPATH": metadata.parent})
    shell.run("git", "init", "--quiet", "--initial-branch=main", "repository")
    shell.digitlab("init", "repository/ml/egg shells")

    project = Project(tmp_path / "repository/ml/egg shells")
    assert params.load(project.root).tracking.experiment == "egg shells"
    (path,) = (tmp_path / "repository/.github/workflows").iterdir()
    assert "|| 'git+https://example.com/digitlab.git@abc123' }}" in path.read_text()
    assert "hunter" not in path.read_text()
    project.use_blobs()
    project.run("dvc", "add", "blobs.npz")
    project.run("dvc", "remote", "add", "--default", "shelf", tmp_path / "remote")
    project.run("dvc", "push", "blobs.npz")
    project.repro("evaluate")
    project.commit()

    clone = Project(tmp_path / "repository").clone(tmp_path / "runner")
    folder = read(path)["jobs"]["result"]["defaults"]["run"]["working-directory"]
    variables = {"BASE": "origin/main", "GITHUB_STEP_SUMMARY": tmp_path / "summary"}
    runner = Project(clone.root / folder, variables)
    assert "Equivalent" in run_step(runner, path, "digitlab compare").stdout
    run_step(runner, path, "git ls-files")
    assert "identical bits" in run_step(runner, path, "digitlab verify").stdout


@pytest.mark.slow
def test_after_a_merge_of_two_trained_branches_repro_and_commit_are_enough(project):
    project.run("git", "checkout", "--quiet", "slow")
    project.run("git", "merge", "reseeded", status=1)
    assert "<<<<<<<" not in (project.root / "dvc.lock").read_text()
    project.repro()
    project.run("git", "commit", "--all", "--no-edit")
    settings = project.json("results/result.json")["params"]
    assert (settings["train.learning_rate"], settings["train.seed"]) == (0.0001, 10)
    assert project.status() == ""
    assert "identical bits" in run_step(project, OURS, "digitlab verify").stdout
