"""Test the verdict on a change of data."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from pipeline import files
from pipeline.commands.verify import consistency
from pipeline.errors import Problem
from pipeline.report import comparison as reports
from pipeline.results import comparison
from pipeline.results.result import Result
from tests.helpers import forms, training
from tests.helpers.sandbox import REPOSITORY, blobs

X, Y = blobs(1500)
NAMES = np.array(["bird", "cat", "dog"])


def result_of(folder, x, y, **more):
    """Train in this process, and return the result. `more` has extra arrays or data settings."""
    arrays = {key: more.pop(key) for key in ("x_test", "y_test") if key in more}
    np.savez(folder / "data.npz", x_train=x, y_train=y, **arrays)
    dataset = forms.prepare(folder / "data.npz", **more)
    recipe = training.recipe(seeds=3, steps=60, learning_rate=0.1)
    return training.runner_for(dataset, training.SHIPPED).train_and_score(recipe).result


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return result_of(tmp_path_factory.mktemp("base"), X[:1200], NAMES[Y[:1200]])


def compare(base, candidate, split="test"):
    return comparison.of_results(("main", "new"), (base, candidate), "accuracy", split)


def row_of(source):
    return int(source.partition("[")[2].removesuffix("]"))


def test_the_judged_examples_are_those_that_both_scored(base, tmp_path):
    labels = NAMES[Y].astype(object)
    fixed = row_of(base.sources("test")[0])
    labels[fixed] = NAMES[(Y[fixed] + 1) % 3]
    removed = [row for row in range(50) if row != fixed][:40]
    kept = np.delete(np.arange(1500), removed)
    candidate = result_of(tmp_path, X[kept], labels[kept].astype(str))
    compared = compare(base, candidate)

    change = compared.data_change
    assert (change.added, change.removed, change.relabelled) == (300, 40, 1)
    old_rows = [row_of(source) for source in base.sources("test")]
    judged = [kept[row_of(source)] for source in compared.sources]
    assert set(judged) == set(old_rows) & {kept[row_of(s)] for s in candidate.sources("test")}
    assert fixed in judged
    old = compared.judgement.base
    assert NAMES[old.labels].tolist() == labels[judged].tolist()
    places = [old_rows.index(row) for row in judged]
    assert np.array_equal(old.predicted, base.predictions("test").predicted[:, places])

    for style in ("text", "markdown", "html"):
        report = reports.render(compared, style)
        assert "300 added, 40 removed and 1 relabelled" in report
        assert f"the {len(judged)} test examples that both scored" in report
        assert f"x_train[{kept.tolist().index(fixed)}]" in report
    report = json.loads(reports.render(compared, "json"))
    assert (report["data"]["added"], report["judged_examples"]) == (300, len(judged))


def test_a_smaller_size_is_judged_on_the_same_examples(base, tmp_path):
    compared = compare(base, result_of(tmp_path, X[:1200], NAMES[Y[:1200]], size=2, colour=True))
    assert (compared.judgement.verdict, compared.sources) == ("worse", base.sources("test"))
    assert "was 8x8 grey, and is now 2x2 colour" in reports.render(compared, "text")


def test_renaming_a_class_is_no_gain(base, tmp_path):
    renamed = np.array(["zebra", "cat", "dog"])
    compared = compare(base, result_of(tmp_path, X[:1200], renamed[Y[:1200]]))
    assert compared.judgement.estimate.difference == pytest.approx(0, abs=0.01)
    assert compared.data_change.renamed_classes == {"bird": "zebra"}
    assert compared.data_change.relabelled == 0


def test_classes_can_come_and_go(base, tmp_path):
    stays = np.flatnonzero(Y[:1200] != 0)
    ants = forms.noise(400, (8, 8)) // 4
    candidate = result_of(tmp_path, np.r_[X[stays], ants], np.r_[NAMES[Y[stays]], ["ant"] * 400])
    compared = compare(base, candidate)
    assert compared.classes == ["ant", "cat", "dog", "bird"]
    assert compared.judgement.base.scores().mean() > 0.8
    assert "classes added: ant; classes removed: bird" in reports.render(compared, "text")


def test_copying_the_test_split_into_training_gains_nothing(tmp_path):
    test = {"x_test": X[300:], "y_test": Y[300:]}
    honest, leaky = (result_of(tmp_path, X[:n], Y[:n], **test) for n in (300, 1500))
    compared = compare(honest, leaky)
    assert compared.judgement.verdict == "equivalent"
    assert "1,200 copies of scored examples left out" in reports.render(compared, "text")


def test_too_few_in_common_is_refused_and_each_remedy_works(base, tmp_path):
    other_test = result_of(
        tmp_path, X[:1200], NAMES[Y[:1200]], x_test=X[1200:], y_test=NAMES[Y[1200:]]
    )
    with pytest.raises(
        Problem, match="120 and 300 test examples, 0 are the same.*in its test split"
    ):
        compare(base, other_test)
    rows = [*map(row_of, base.sources("test")), *range(1200, 1500)]
    fixed = result_of(tmp_path, X[:1200], NAMES[Y[:1200]], x_test=X[rows], y_test=NAMES[Y[rows]])
    assert len(compare(base, fixed).sources) == 120

    larger_holdout = result_of(tmp_path, X[:1200], NAMES[Y[:1200]], holdout=0.2)
    with pytest.raises(Problem, match="`digitlab compare --split test` has enough"):
        compare(base, larger_holdout, "validation")
    assert len(compare(base, larger_holdout).sources) == 120


def test_a_result_with_no_list_of_examples_needs_the_same_split(base):
    old = Result.open(files.read(REPOSITORY / "tests/fixtures/format-1/results"), "the fixture")
    with pytest.raises(Problem, match="main is from a release that did not record which"):
        compare(old, base)
    assert compare(old, old).sources[3] == "example 3"


def test_names_are_no_part_of_a_results_identity(base, tmp_path):
    reordered = result_of(tmp_path, X[:1200][::-1], NAMES[Y[:1200]][::-1])
    assert reordered.sources("test") != base.sources("test")
    assert reordered.fingerprint == base.fingerprint


@pytest.mark.slow
def test_from_a_mistake_to_a_verdict(project):
    """Find a mistake's file in the report, move it to another class, and add pictures."""
    folder = project.root / "photos"
    for label, name in enumerate(NAMES):
        forms.save(folder, f'{name}/a, "b" #{{}}.png', X[:600][Y[:600] == label])
    project.set(data__source="photos", data__holdout=0.3)
    project.repro()
    project.commit()
    project.digitlab("promote")

    report = json.loads(project.digitlab("compare", "HEAD", "--format", "json").stdout)
    mistake = report["examples"]["wrong_in_both"][0]
    assert mistake["source"] in project.digitlab("compare", "HEAD").stdout
    assert mistake["source"] in set(
        pd.read_csv(project.root / "results/test_predictions.csv")["source"]
    )
    shutil.move(folder / mistake["source"], folder / mistake["taken_for"] / "moved.png")
    for label, name in enumerate(NAMES):
        forms.save(folder, f"{name}/new{{}}.png", X[600:800][Y[600:800] == label])
    assert "stale" in project.refuses("compare", "HEAD")
    project.repro()
    project.commit()

    counts = "200 added, 0 removed and 1 relabelled"
    assert counts in project.digitlab("compare", "HEAD~1").stdout
    assert counts in project.digitlab("promote", status=None).stdout
    clone = project.clone(project.root.with_name("clone"))
    assert counts in clone.digitlab("compare", "HEAD~1", "HEAD").stdout
    assert "identical bits" in clone.digitlab("verify", "HEAD~1").stdout


def test_verify_checks_the_names_and_the_list_of_examples(base):
    table = base.files["test_predictions.csv"].replace(b"x_train[", b"other[", 1)
    listed = base.files["examples.npy"][:-8] + bytes(8)
    forged = base.with_files({"test_predictions.csv": table, "examples.npy": listed})
    assert list(consistency.label_faults(base, base)) == []
    assert list(consistency.label_faults(forged, base)) == [
        "The sources in test_predictions.csv are not the data's.",
        "examples.npy does not list the data's examples.",
    ]


def test_a_model_that_only_guesses_is_called_that(project):
    images = forms.noise(900, (8, 8))
    np.savez(project.root / "blobs.npz", x_train=images, y_train=np.arange(900) % 10 == 0)
    assert "no better than always guessing the commonest class" in project.repro("evaluate").stdout
    assert "workspace is no better than always" in project.digitlab("compare", "workspace").stdout
