import shutil
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import params
from pipeline.commands import edit_params, use
from pipeline.errors import Problem
from tests.helpers.sandbox import REPOSITORY


def load(tmp_path, content):
    (tmp_path / "params.yaml").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return params.load(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {learning_rte: 0.1}", "train.learning_rte .* Did you mean learning_rate.* steps"),
        ("trian: {}", "Valid keys: data, model, train, review, tracking"),
        ("train: {optimizer: sdg}", "train.optimizer is 'sdg'.*'sgd', 'adam' or 'adamw'"),
        ("Tracking: {uri: x}", "Did you mean tracking"),
        ("training: {steps: 5}", "Did you mean train"),
        ("train: {}\nmodels: {name: cnn}", "Did you mean model"),
        ("train:\nsteps: 5", "steps is outside `train`. Indent it"),
        ("model: {start: 2025-01-31}", "model.start is 2025-01-31.*text in quotes"),
        ("model: {rate: .nan}", "model.rate"),
        ("train: {}\ntracking: {experiment: 2025-02-30}", "line 2: 2025-02-30 is not a date"),
        ("train: {learning_rate: fast}", "train.learning_rate is 'fast'.*number"),
        ("train: {learning_rate: -1}", "train.learning_rate .* greater than 0"),
        ("train: {learning_rate: .nan}", "train.learning_rate"),
        ("train: {steps: 10.5}", "train.steps .* integer"),
        ("train: {seeds: true}", "train.seeds"),
        ("train: {optimizer: adam, momentum: 0.9}", "train.momentum needs train.optimizer: sgd"),
        ("train:\n  steps: 1\n  steps: 2", "line 3.*duplicate key"),
        ("train:\n\tsteps: 1", "line 2"),
        ("train: 5", "train should hold"),
        ("", "the file should hold"),
        (b"# caf\xe9\ntrain: {}", "UTF-8"),
    ],
)
def test_a_bad_value_is_named_with_its_choices(tmp_path, text, message):
    with pytest.raises(Problem, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize(("text", "rate"), [("1e-3", 0.001), ("1e-05", 0.00001), ("1", 1.0)])
def test_numbers_as_people_and_dvc_write_them(tmp_path, text, rate):
    saved = f"\ufefftrain:\r\n  learning_rate: {text}\r\n"
    assert repr(load(tmp_path, saved).train.learning_rate) == repr(rate)


@pytest.fixture
def folder(tmp_path):
    shutil.copy(REPOSITORY / "params.yaml", tmp_path)
    shutil.copytree(REPOSITORY / "recipes", tmp_path / "recipes")
    use.use(tmp_path, "softmax")
    return tmp_path


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", ["cnn", "expert"])
def test_use_softmax_brings_the_default_back_byte_for_byte(folder, name, newline):
    path = folder / "params.yaml"
    path.write_bytes(before := path.read_bytes().replace(b"\n", newline))
    use.use(folder, name)
    assert params.load(folder).model.name == name
    assert path.read_bytes().count(b"#") == before.count(b"#")
    use.use(folder, "softmax")
    assert path.read_bytes() == before
    assert params.load(folder).train == params.Train()


def test_an_unknown_recipe_lists_the_others(folder):
    with pytest.raises(Problem, match="cnn, deep, expert, softmax, transfer"):
        use.use(folder, "../params")


@given(st.floats(1e-30, 1e30), st.text(st.characters(categories=["L", "N", "P", "Zs"]), min_size=1))
def test_written_values_read_back(tmp_path_factory, rate, source):
    folder = tmp_path_factory.mktemp("params")
    shutil.copy(REPOSITORY / "params.yaml", folder)
    edit_params.set_values(folder, {"train.learning_rate": rate, "data.source": source})
    loaded = params.load(folder)
    assert (loaded.train.learning_rate, loaded.data.source) == (rate, source)


def test_a_typo_is_refused_before_tensorflow_loads(project):
    project.edit("params.yaml", "steps:", "stpes:")
    done = project.run(sys.executable, "-X", "importtime", "-m", "pipeline.stages.train", status=2)
    assert "Did you mean steps?" in done.stderr
    assert "tensorflow" not in done.stderr


VERSION = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]


@pytest.mark.parametrize(
    ("option", "printed"), [("--help", "compare"), ("--version", f"digitlab {VERSION}\n")]
)
def test_help_and_version_load_nothing_heavy(option, printed):
    command = [sys.executable, "-X", "importtime", "-m", "pipeline", option]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=REPOSITORY)
    assert printed in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "mlflow", "tensorflow"))
    assert option == "--version" or "pydantic" not in done.stderr  # Typer reads values with it


def test_sections_of_the_users_own_are_left_alone(folder):
    own = "export: {since: 2025-01-31}\ntraining_log: true\nseed: 42\n"
    with (folder / "params.yaml").open("a") as file:
        file.write(own)
    use.use(folder, "cnn")
    assert params.load(folder).train.seed == 0
    assert (folder / "params.yaml").read_text().endswith(own)


def test_a_recipe_drops_the_arguments_of_the_model_that_it_replaces(folder):
    before = (folder / "params.yaml").read_bytes()
    edit_params.set_values(folder, {"model.name": "mlp", "model.units": [8, 4], "model.act": None})
    assert params.load(folder).model.arguments == {"act": None, "units": [8, 4]}
    assert str(use.use(folder, "softmax")["model.act"][1]) == "not set"
    assert (folder / "params.yaml").read_bytes() == before


def test_a_wrong_model_name_is_refused_before_tensorflow_loads(project):
    project.set(model__name="../mlp")
    done = project.run(sys.executable, "-X", "importtime", "-m", "pipeline.stages.train", status=2)
    assert "Add that file, or choose from: cnn, deep, expert, softmax, transfer." in done.stderr
    assert "tensorflow" not in done.stderr
