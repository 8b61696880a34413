"""digitlab set."""

import os
import shutil

import pytest

from pipeline import files, params
from pipeline.commands.set import assign
from pipeline.errors import Problem
from tests.helpers.sandbox import REPOSITORY, Project


@pytest.fixture
def path(tmp_path):
    shutil.copy(REPOSITORY / "dvc.yaml", tmp_path)
    shutil.copy(REPOSITORY / "params.yaml", tmp_path)
    files.write(tmp_path, {"models/wide.py": b""})
    return tmp_path / "params.yaml"


def comments(path):
    return [line.partition(" # ")[2] for line in path.read_text().splitlines() if " # " in line]


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("train.learning_rate", "1e-3", 0.001),
        ("train.steps", "10_000", 10000),
        ("train.epochs", "null", None),
        ("train.epochs", "None", None),
        ("data.colour", "true", True),
        ("data.source", "~/photos", os.path.expanduser("~/photos")),
        ("data.size", "48x64", "48x64"),
        ("data.size", "48", 48),
        ("data.source", "2024", "2024"),
        ("data.source", "../my photos #2/a: b=c", "../my photos #2/a: b=c"),
        ("data.source", "[old] {photos}", "[old] {photos}"),
        ("data.label", "#id", "#id"),
        ("data.label", "true", "true"),
        ("data.label", "null", None),
        ("model.units", "[16,32]", [16, 32]),
        ("model.weights", "a #1: b.h5", "a #1: b.h5"),
        ("model.since", "2025-02-30", "2025-02-30"),
        ("model.year", "'2024'", "2024"),
        ("review.metric", "balanced_accuracy", "balanced_accuracy"),
        ("tracking.experiment", "2024", "2024"),
        ("tracking.uri", "http://127.0.0.1:5000/?a=b", "http://127.0.0.1:5000/?a=b"),
        ("tracking.uri", "postgresql://ann@127.0.0.1/runs", "postgresql://ann@127.0.0.1/runs"),
    ],
)
@pytest.mark.parametrize("has_sections", [True, False])
def test_a_value_is_read_as_a_user_expects(path, key, text, value, has_sections):
    if not has_sections:
        path.write_text("mine: 1  # a comment\n")
    before = comments(path)
    assign(path.parent, [f"{key}={text}"])
    section, name = key.split(".")
    assert repr(params.load(path.parent).model_dump()[section][name]) == repr(value)
    assert comments(path) == before


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("train.stpes=5", "Did you mean steps. Valid keys: optimizer"),
        ("trian.steps=5", "Did you mean train.steps. Valid keys: data.source"),
        ("learning_rate=1", "Did you mean train.learning_rate"),
        ("model.=1", "Valid keys: name"),
        ("train.steps", "Write KEY=VALUE. Valid keys: data.source.*tracking.uri"),
        ("model.name=nope", "there is no models/nope.py.*choose from: wide"),
        ("train.steps=", "has no value"),
        ("train.steps=many", "(?s)train.steps is 'many'.*Nothing was changed"),
        ("train.optimizer=sdg", "'sgd', 'adam' or 'adamw'"),
        ("model.units=[16,32", "model.units=.16,32.*expected"),
        ("tracking.uri=mlruns", "neither a server nor a database"),
        ("tracking.uri=http://ann:hunter2@127.0.0.1", "goes into Git"),
        ("tracking.uri=postgresql://127.0.0.1/runs?password=hunter2", "goes into Git"),
    ],
)
def test_one_bad_argument_changes_nothing(path, argument, message):
    before = path.read_bytes()
    with pytest.raises(Problem, match=message) as refusal:
        assign(path.parent, ["train.seed=7", argument])
    assert "hunter" not in str(refusal.value)
    assert path.read_bytes() == before


@pytest.mark.parametrize("invalid", ["many", "true", "1.0", "[1]"])
def test_it_repairs_an_invalid_value(path, invalid):
    path.write_text(f"train:\n  seeds: {invalid}\n")
    assign(path.parent, ["train.seeds=1"])
    assert path.read_text() == "train:\n  seeds: 1\n"


def test_a_new_model_name_keeps_the_other_arguments_and_the_layout(path):
    path.write_text("model:\n  name: mlp\n  units: [8]  # widths\ntrain:\n# the end\n")
    assign(path.parent, ["model.name=wide"])
    assert params.load(path.parent).model.arguments == {"units": [8]}
    assign(path.parent, ["model.units=[16,32]", "train.seed=1", "tracking.experiment=eggs"])
    assert params.load(path.parent).train.seed == 1
    for part in ("  units: [16, 32] # widths\n", "# the end\n", "tracking:\n  experiment: eggs\n"):
        assert part in path.read_text()


def test_it_prints_the_old_values_but_no_password(path):
    path.write_text("review: {metric: accuracy}\ntracking: {uri: 'http://ann:hunter2@127.0.0.1'}")
    arguments = ["set", "review.metric=balanced_accuracy", "tracking.uri=null", "train.seed=1"]
    assert Project(path.parent).digitlab(*arguments).stdout.splitlines() == [
        "review.metric: accuracy -> balanced_accuracy",
        "tracking.uri: http://ann:***@127.0.0.1 -> None",
        "train.seed: not set -> 1",
    ]
    assert "already has these values" in Project(path.parent).digitlab(*arguments).stderr
