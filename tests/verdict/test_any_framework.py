"""Test `digitlab.compare` and `digitlab compare A.csv B.csv`, for models trained elsewhere."""

import json
import re
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import digitlab
from pipeline.errors import Problem
from pipeline.results import prediction_files
from tests.helpers.sandbox import REPOSITORY, Project
from tests.helpers.simulation import simulate

BASE, CANDIDATE, _ = simulate(np.random.default_rng(0), range(3), range(3), 600, gain=-0.6)
OLD, NEW, LABELS = BASE.predicted, CANDIDATE.predicted, BASE.labels
NAMES = np.array(["cat", "NA", "None", "é", "a, b", "=1", "seven", "8x", "nine", "ten"])

UNTOUCHED = """
import gc, logging, os, random, signal, sys, numpy
def state():
    return (
        dict(os.environ), os.getcwd(), list(sys.path), gc.get_threshold(), random.getstate(),
        numpy.random.get_state()[1].tolist(), numpy.geterr(), list(logging.root.handlers),
        signal.getsignal(signal.SIGINT), [name for name in sys.modules if not sys.modules[name]],
    )
before = state()
import digitlab
assert digitlab.compare([[0, 1, 1]] * 3, [[0, 1, 0]] * 3, [0, 1, 1]).difference < 0
assert state() == before
assert not {"tensorflow", "keras", "mlflow", "dvc"} & set(sys.modules)
"""


def test_it_imports_nothing_heavy_and_changes_nothing(tmp_path):
    done = Project(tmp_path).run(sys.executable, "-c", UNTOUCHED)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("", "", [])


@pytest.mark.parametrize("order", ["digitlab, pipeline", "pipeline, digitlab"])
def test_a_users_own_module_named_pipeline_and_ours_do_not_hide_each_other(tmp_path, order):
    (tmp_path / "pipeline.py").write_text("SEEDS = 3")
    script = f"import {order}; rows = [[0, 1]] * pipeline.SEEDS\n"
    script += "print(digitlab.compare(rows, rows, [0, 1]).passes)"
    assert Project(tmp_path).run(sys.executable, "-c", script).stdout == "True\n"


def test_the_manuals_scikit_learn_example_runs(tmp_path):
    manual = (REPOSITORY / "docs/any-framework.md").read_text()
    code = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    assert Project(tmp_path).run(sys.executable, "-c", code).stdout.startswith("Better: ")


@pytest.mark.parametrize(
    "convert",
    [
        lambda values: values.tolist(),
        lambda values: values.astype(float),
        lambda values: 1000 * values - 5,
        lambda values: NAMES[values],
        lambda values: NAMES[values].astype(object),
        lambda values: (pd.DataFrame if values.ndim == 2 else pd.Series)(NAMES[values]),
    ],
)
def test_classes_can_be_numbers_or_text_in_any_container(convert):
    expected = digitlab.compare(OLD, NEW, LABELS)
    result = digitlab.compare(convert(OLD), convert(NEW), convert(LABELS))
    assert (result.verdict, result.passes) == ("worse", False)
    assert result.interval == pytest.approx(expected.interval)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((OLD[0], NEW, LABELS), r"base has the shape \(600,\).*pass \[base\]"),
        ((OLD, NEW.T, LABELS), r"candidate has the shape \(600, 3\).*transpose"),
        ((OLD, NEW[:, 1:], LABELS), r"not \(seeds, 600\)"),
        ((OLD, NEW[:0], LABELS), r"shape \(0, 600\)"),
        ((OLD, NEW, np.eye(10)[LABELS]), "one-hot"),
        ((OLD, NEW / 7, LABELS), "fractions.*argmax"),
        ((OLD, [NEW[0], NEW[1][1:]], LABELS), "differ in length"),
        ((OLD, np.where(NEW == 1, np.nan, NEW), LABELS), "missing values"),
        ((OLD, NEW, ["cat", None] * 300), "Fill in any gaps"),
        ((OLD, NEW, LABELS.astype(str)), "such as 0, and labels such as '0'"),
        (([[]], [[]], []), "two or more examples"),
    ],
)
def test_wrong_arrays_are_refused_with_the_remedy(arguments, message):
    with pytest.raises(ValueError, match=message):
        digitlab.compare(*arguments)


def test_seeds_are_paired_only_when_asked():
    base, candidate, _ = simulate(np.random.default_rng(0), range(5), range(5), 5000, luck=0.2)
    arrays = base.predicted, candidate.predicted, base.labels
    plain, paired = digitlab.compare(*arrays), digitlab.compare(*arrays, paired=True)
    assert plain.interval == pytest.approx(digitlab.compare(arrays[0][::-1], *arrays[1:]).interval)
    assert paired.interval != plain.interval
    assert "of unpaired seeds" in str(plain) and "of paired seeds" in str(paired)


def table(predicted, labels=LABELS):
    columns = {"example": [f"photo {n}.jpg" for n in range(len(labels))], "label": labels}
    return pd.DataFrame(columns | {f"seed_{seed}": row for seed, row in enumerate(predicted)})


def test_files_give_the_same_report_outside_a_project(tmp_path):
    table(OLD).to_csv(tmp_path / "a.csv", index=False)
    table(NEW).sample(frac=1, random_state=0).to_csv(tmp_path / "b.csv", index=False)
    shell, expected = (
        Project(tmp_path),
        digitlab.compare(OLD, NEW, LABELS, metric="balanced_accuracy"),
    )
    command = ["compare", "a.csv", "b.csv", "--metric", "balanced_accuracy", "--format"]
    report = json.loads(shell.digitlab(*command, "json", "--fail-if-worse", status=1).stdout)
    assert (report["verdict"], report["passes"]) == (expected.verdict, False)
    assert report["interval"] == pytest.approx(expected.interval)
    for style in ("text", "markdown", "html"):
        assert "The gate fails" in shell.digitlab(*command, style).stdout
    assert "main is not a file" in shell.refuses("compare", "a.csv", "main")


def test_an_example_with_no_source_goes_by_its_own_name(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("example,label,seed_0,source\n7,a,a,\n,,,\n8,b,b,b/8.png\n")
    assert prediction_files.read_pair(path, path).sources == ["7", "b/8.png"]


def test_a_projects_own_files_give_its_own_interval(history, tmp_path):
    slow = history.run("git", "show", "slow:results/test_predictions.csv").stdout
    (tmp_path / "slow.csv").write_text(slow)
    from_files, from_git = (
        json.loads(history.digitlab("compare", *sides, "--paired", "--format", "json").stdout)
        for sides in (("results/test_predictions.csv", tmp_path / "slow.csv"), ("main", "slow"))
    )
    assert from_files["interval"] == pytest.approx(from_git["interval"])


@given(
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "Predictions, January\n\n"]),
    order=st.permutations(range(5)),
    has_index=st.booleans(),
    respell=st.sampled_from([str, str.upper, " {} ".format]),
    names=st.sampled_from([NAMES, np.arange(10), np.arange(10.0)]),
)
def test_files_as_people_save_them(
    tmp_path_factory, delimiter, encoding, newline, title, order, has_index, respell, names
):
    folder = tmp_path_factory.mktemp("files")
    clean = table(names[OLD], names[LABELS])[:40]
    clean.to_csv(folder / "clean.csv", index=False)
    messy = clean.iloc[::-1, list(order)].rename(columns=respell)
    text = title + messy.to_csv(sep=delimiter, index=has_index) + f"{delimiter}\n\n"
    (folder / "messy.csv").write_text(text, encoding, newline=newline)
    one, two, classes, _ = prediction_files.read_pair(folder / "clean.csv", folder / "messy.csv")
    assert np.array_equal(one.predicted, two.predicted)
    assert np.array_equal(two.correct, BASE.correct[:, :40])
    assert len(classes) == 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label,seed_0\n1,a,a\n2,b,b", "no header with `example` and `label`"),
        ("example,label,prediction\n1,a,a\n2,b,b", "no column of predictions"),
        ("example,label,seed_0,seed_00\n1,a,a,a\n2,b,b,b", "two columns named"),
        ("example,label,seed_0\n1,a,a\n1,b,b", "line 3: example 1 has a row already"),
        ("example,label,seed_0\n1,a,a\n\n2,b", "line 4: seed_0 is empty"),
        ("example,label,seed_0\n1,a,a\n2,b,b,b", "line 3: this row has more cells"),
        ("example,label,seed_0\n1,a,0.93\n2,b,b", "line 2: seed_0 is 0.93.*not probabilities"),
        ("example,label,seed_0\n1,a,A\n2,b,b", "spelt a. Use one spelling"),
        ("example,label,seed_0\n1,a,0\n2,b,1", "classes such as '0', and labels such as 'a'"),
        ("example,label,seed_0\n1,a,a\n3,b,b", "lacks 1 of the 2 examples.*such as 2"),
        ("example,label,seed_0\n1,a,a\n2,a,b", "2 is b in .*and a in"),
        ("example,label,seed_0\n", "has no examples"),
        ("example,label,seed_0\n1,\xe9,a\n2,b,b", "not UTF-8"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "good.csv").write_text("example,label,seed_0\n1,a,a\n2,b,a\n")
    (tmp_path / "bad.csv").write_text(text, "latin-1")
    with pytest.raises(Problem, match=message):
        prediction_files.read_pair(tmp_path / "good.csv", tmp_path / "bad.csv")
