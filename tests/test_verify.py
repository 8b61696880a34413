import hashlib
import json
import re
import shutil

from pipeline import files
from pipeline.results.result import Result, predictions_to_csv
from pipeline.results.scoring import summary_files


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


def improve(record, content):
    result = Result.open(content, "here")
    predictions = {split: result.predictions(split) for split in result.losses}
    predictions["test"].predicted[:] = predictions["test"].labels
    content["test_predictions.csv"] = predictions_to_csv(predictions["test"])
    content |= summary_files(predictions, result.losses, record["data"]["classes"])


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


def test_edited_predictions_with_every_digest_forged(clone):
    forge(clone, improve)
    assert "test_predictions.csv" in refuted(clone)
    forge(clone, elsewhere)
    assert "test_accuracy_mean is recorded as 1.0" in refuted(clone)


def test_a_swapped_model(project, tmp_path):
    project.run("dvc", "get", ".", "outputs/model", "--rev", "slow", "--out", tmp_path / "other")
    shutil.copytree(tmp_path / "other", project.root / "outputs/model", dirs_exist_ok=True)
    assert "is not the one that the result records" in refuted(project)
    digest = files.sha256((tmp_path / "other/data/model.keras").read_bytes())
    forge(project, lambda record, _: record.update(model_sha256=digest))
    assert "The model disagrees" in refuted(project)
    forge(project, lambda record, _: record["environment"].update(processor="Another"))
    assert "The model disagrees" in refuted(project)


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


def test_a_folder_of_data_outside_the_project(clone, tmp_path):
    (tmp_path / "outside").mkdir()
    shutil.move(clone.root / "blobs.npz", tmp_path / "outside")
    clone.set(data__source="../outside")
    clone.repro("evaluate")
    clone.commit()
    assert "identical bits" in clone.digitlab("verify", "HEAD").stdout
    shutil.rmtree(tmp_path / "outside")
    assert "not at hand" in clone.digitlab("verify", "HEAD", status=2).stderr
