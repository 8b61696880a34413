import hashlib
import json
import re
import shutil

import numpy as np
import pytest

from pipeline import files
from pipeline.results import scoring
from pipeline.results.result import Result, predictions_to_csv, with_sources
from pipeline.training import machine
from tests.helpers.sandbox import REPOSITORY, pretend_installed


def forge(project, change):
    """Change the result as a careful forger would, with every digest made to match."""
    folder = project.root / "results"
    content = files.read(folder)
    old = dict(content)
    record = json.loads(content["result.json"])
    change(record, content)
    record["files"] = {name: files.sha256(content[name]) for name in record["files"]}
    files.write(folder, content | {"result.json": files.to_json(record)})
    lock = (project.root / "dvc.lock").read_text()
    for name, new in files.read(folder).items():
        lock = lock.replace(hashlib.md5(old[name]).hexdigest(), hashlib.md5(new).hexdigest())
    (project.root / "dvc.lock").write_text(lock)


def raise_kept_model(points):
    """Fix that many points of the kept model's test mistakes, and recount every figure."""

    def change(record, content):
        result = Result.open(content, "here")
        predictions = result.predictions("test")
        wrong = np.flatnonzero(~predictions.correct[0])
        mended = wrong[: round(points / 100 * len(predictions.labels))]
        predictions.predicted[0, mended] = predictions.labels[mended]
        sources = np.array([name.encode() for name in result.sources("test")])
        content["test_predictions.csv"] = with_sources(predictions_to_csv(predictions), sources)
        forged = result.with_files(content)
        content["metrics.json"] = files.to_json(scoring.count_metrics(forged))
        content["classes.json"] = files.to_json(scoring.count_classes(forged))

    return change


def elsewhere(record, content):
    record["environment"]["processor"] = "Another"
    record["weights"] = dict.fromkeys(record["weights"], "0" * 64)


def refuted(project, *arguments):
    output = project.digitlab("verify", *arguments, status=1).stdout
    assert output.startswith("Not reproduced")
    return output


def test_a_clone_verifies_another_branch_and_is_left_as_it_was(clone):
    def everything():
        return {path: path.read_bytes() for path in clone.root.rglob("*") if path.is_file()}

    before = everything()
    assert clone.digitlab("verify", "slow").stdout.startswith("Reproduced with identical bits")
    assert everything() == before


def test_edited_metrics(clone):
    clone.edit("results/metrics.json", '"test_accuracy": 0.', '"test_accuracy": 0.99')
    assert "metrics.json in the workspace was edited" in refuted(clone)
    forge(clone, lambda record, content: None)
    assert "but the predictions give" in refuted(clone)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("classes.json", '"recall": 0.', '"recall": 0.99'),
        ("curves.csv", r"(?<=\n0,100,)(.*,).*", r"\g<1>1.0"),
    ],
)
def test_every_figure_must_follow_from_the_predictions(clone, name, old, new):
    def change(record, content):
        content[name] = re.sub(old, new, content[name].decode()).encode()

    forge(clone, change)
    forge(clone, elsewhere)
    assert f"{name} " in refuted(clone)


@pytest.mark.slow
def test_edited_predictions_with_every_digest_forged(clone):
    forge(clone, raise_kept_model(5))
    assert "The weights are the same, yet 5.00% of test answers differ" in refuted(clone)
    forge(clone, elsewhere)
    assert "5.00% of seed 0's test predictions differ" in refuted(clone)


@pytest.mark.slow
@pytest.mark.parametrize("points", [0.3, 1])
def test_a_kept_mnist_model_that_was_raised_fails_whatever_the_record_claims(
    digits, tmp_path, points
):
    project = digits.copy(tmp_path / "project")
    shutil.rmtree(project.root / "outputs")
    forge(project, raise_kept_model(points))
    forge(project, elsewhere)
    assert "rounding explains 0.2" in refuted(project)


@pytest.mark.slow
def test_an_unstable_mnist_model_that_was_raised_by_a_point_fails(digits, tmp_path):
    project = digits.copy(tmp_path / "project")
    shutil.copy(REPOSITORY / "tests/fixtures/mlp.py", project.root / "models")
    project.set(model__name="mlp")
    project.repro("evaluate")
    shutil.rmtree(project.root / "outputs")
    forge(project, raise_kept_model(1))
    forge(project, elsewhere)
    assert "100 test examples fixed and 0 broken" in refuted(project)


@pytest.mark.slow
def test_a_result_of_other_parameters_shows_in_its_first_losses(project):
    project.set(train__learning_rate=0.2)
    project.repro("evaluate")
    project.set(train__learning_rate=0.1)
    project.edit("dvc.lock", "learning_rate: 0.2", "learning_rate: 0.1")
    forge(project, lambda record, _: record["params"].update({"train.learning_rate": 0.1}))
    assert "The first losses of seed 0 are recorded as" in refuted(project)


@pytest.mark.slow
@pytest.mark.skipif(machine.onednn_setting() != "1", reason="these switches need x86 with AVX2")
@pytest.mark.parametrize("variables", [{"TF_ENABLE_ONEDNN_OPTS": 0}, {"ONEDNN_MAX_CPU_ISA": "AVX"}])
def test_an_honest_unstable_result_passes_on_another_machine(project, variables):
    project.set(model__name="cnn", train__optimizer="adam", train__learning_rate=0.02)
    project.repro("evaluate")
    project.env = variables
    done = project.digitlab("verify")
    assert done.stdout.startswith("Reproduced within tolerance")
    assert "Training once more" in done.stderr  # so its predictions did differ


@pytest.mark.slow
def test_another_version_of_mlflow_changes_no_bit(clone, tmp_path):
    pretend_installed(clone, tmp_path / "site", "mlflow", "3.99.0")
    output = clone.digitlab("verify").stdout
    assert output.startswith("Reproduced with identical bits") and "is now 3.99.0" in output


def test_another_branchs_outputs_do_not_count_against_a_result(project):
    project.run("git", "checkout", "--quiet", "slow")
    output = project.digitlab("verify").stdout
    assert output.startswith("Reproduced with identical bits") and "dvc checkout" in output


def test_a_swapped_model(project, tmp_path):
    project.run("dvc", "get", ".", "outputs/model", "--rev", "slow", "--out", tmp_path / "other")
    swapped = (tmp_path / "other/data/model.keras").read_bytes()
    run = project.digitlab("log").stdout.split()[0]
    for path in (project.root / "mlruns").rglob("model.keras"):
        path.write_bytes(swapped)
    assert "is not the one that the result records" in refuted(project, run)

    shutil.copytree(tmp_path / "other", project.root / "outputs/model", dirs_exist_ok=True)
    forge(project, lambda record, _: record.update(model_sha256=files.sha256(swapped)))
    assert "The model disagrees" in refuted(project)
    shutil.rmtree(project.root / "outputs")
    assert "The recorded model is not the one" in refuted(project)


def test_a_training_that_fails_shows_its_cause(project):
    project.append("models/softmax.py", "import os; os.environ['TEAM_SETTING']\n")
    project.env["TEAM_SETTING"] = "set"
    project.repro("evaluate")
    project.env = {}
    assert "KeyError: 'TEAM_SETTING'" in project.refuses("verify")


def test_a_forged_lock(clone):
    clone.set(train__steps=9)
    clone.edit("dvc.lock", "steps: 100", "steps: 9")
    lock = (clone.root / "dvc.lock").read_text()
    clone.edit("dvc.lock", re.search(r"outputs/model\n.*\n +md5: (\w+)", lock)[1], "f" * 32)
    clone.commit()
    output = refuted(clone, "HEAD")
    assert "dvc.lock has train.steps 9" in output
    assert "wrong hash for outputs/model" in output


def test_another_environment_is_named(project):
    forge(project, elsewhere)
    output = project.digitlab("verify").stdout
    assert output.startswith("Reproduced within tolerance")
    assert "processor was Another" in output


def test_uncommitted_code_that_is_gone(project):
    project.edit("models/softmax.py", '"zeros"', '"ones"')
    project.repro()
    project.run("git", "checkout", ".")
    assert "uncommitted code that no longer exists" in project.refuses(
        "verify", project.runs()[-1]["id"]
    )


@pytest.mark.slow
def test_a_folder_of_data_outside_the_project(clone, tmp_path):
    (tmp_path / "outside").mkdir()
    shutil.move(clone.root / "blobs.npz", tmp_path / "outside")
    clone.set(data__source="../outside")
    clone.repro("evaluate")
    clone.commit()
    assert "identical bits" in clone.digitlab("verify", "HEAD").stdout
    shutil.rmtree(tmp_path / "outside")
    assert "not available" in clone.digitlab("verify", "HEAD", status=2).stderr


def test_a_result_that_needed_a_gpu_is_checked_on_a_cpu(clone):
    def on_a_gpu(record, _):
        record["params"]["train.device"] = "gpu"
        record["environment"]["device"] = "GPU Example"

    clone.set(train__device="gpu")
    clone.edit("dvc.lock", "device: auto", "device: gpu")
    forge(clone, on_a_gpu)
    clone.env["CUDA_VISIBLE_DEVICES"] = "-1"
    output = clone.digitlab("verify").stdout
    assert output.startswith("Reproduced") and "device was GPU Example and is now CPU" in output
