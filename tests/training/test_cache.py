"""The cache of trained seeds, and the value that names a training's inputs."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from unittest import mock

import numpy as np
import pytest

from pipeline import cache, files
from pipeline.training import export
from tests.helpers import forms
from tests.helpers.servers import wait_until
from tests.helpers.training import (
    SHIPPED,
    bits,
    own_model,
    recipe,
    runner_for,
    stack,
    train,
    train_again,
)


@pytest.mark.slow
def test_more_seeds_train_only_the_new_ones(dataset, own_cache, monkeypatch):
    models = own_model(stack("layers.Dropout(0.2)", "layers.Lambda(lambda x: 2 * x)"))
    train(dataset, models, recipe("own", seeds=5))
    more = train(dataset, models, recipe("own", seeds=11))
    assert [output.is_from_cache for output in more] == [True] * 5 + [False] * 6
    (third,) = train(dataset, models, recipe("own", seed=3))
    assert third.is_from_cache

    monkeypatch.setenv("DIGITLAB_CACHE_GB", "0")
    afresh = train(dataset, models, recipe("own", seeds=11))
    assert bits(afresh) == bits(more) and afresh[0].model == more[0].model
    (third_afresh,) = train(dataset, models, recipe("own", seed=3))
    assert third_afresh.model == third.model
    assert np.array_equal(third_afresh.test_confidence, third.test_confidence)


def test_anything_that_could_change_a_bit_misses_the_cache(dataset, own_cache, tmp_path):
    models = own_model(stack().replace("classes)", "classes, unused=0)", 1))
    train(dataset, models, recipe("own"))
    pictures, labels = dataset.pictures("train"), dataset.labels["train"]
    np.savez(tmp_path / "other.npz", x_train=pictures, y_train=labels)
    for data, code, wanted in [
        (dataset, models, recipe("own", learning_rate=0.4)),
        (dataset, models, recipe("own", patience=9)),
        (dataset, models, recipe("own", {"unused": 1})),
        (dataset, {"models/own.py": models["models/own.py"] + b"# Edited."}, recipe("own")),
        (forms.prepare(tmp_path / "other.npz"), models, recipe("own")),
    ]:
        assert not train(data, code, wanted)[0].is_from_cache
    unused = {"models/start.npy": b"", "models/other.py": b""}
    assert train(dataset, models | unused, recipe("own", device="auto", seeds=2))[0].is_from_cache


def test_it_trains_where_no_cache_can_be_written(dataset, own_cache, caplog):
    (own_cache / "file").touch()
    with mock.patch.dict(os.environ, DIGITLAB_CACHE=str(own_cache / "file/cache")):
        assert train(dataset, SHIPPED, recipe())[0].model
    assert "Nothing is cached" in caplog.text


def test_a_damaged_entry_is_trained_again(dataset, own_cache):
    models = own_model(stack("layers.Flatten()", "layers.Dense(100)"))
    first = train(dataset, models, recipe("own", learning_rate=0.01))
    (entry,) = own_cache.rglob("*.val")
    entry.write_bytes(entry.read_bytes()[:5000])
    again = train(dataset, models, recipe("own", learning_rate=0.01))
    assert not again[0].is_from_cache and bits(again) == bits(first)


@pytest.mark.parametrize("damage", ["delete", "truncate"])
def test_training_goes_on_when_the_cache_breaks(dataset, own_cache, monkeypatch, caplog, damage):
    models = own_model(stack("layers.Flatten()", "layers.Dense(100)"))
    wanted, put = recipe("own", learning_rate=0.01, seeds=2), cache.Cache.put

    def break_then_put(*arguments):
        if damage == "delete":
            shutil.rmtree(own_cache, ignore_errors=True)
        else:
            os.truncate(own_cache / "work/cache.db", 100)
        put(*arguments)

    with mock.patch.object(cache.Cache, "put", break_then_put):
        first = train(dataset, models, wanted)
    assert caplog.text.count("Nothing is cached now") == 1
    assert bits(train_again(dataset, models, wanted)) == bits(first)


def test_bfloat16_weights_come_back_from_the_cache(dataset, own_cache):
    models = own_model(stack("layers.Flatten()", "layers.Dense(16, dtype='bfloat16')"))
    (first,) = train(dataset, models, recipe("own", learning_rate=0.01))
    again, _ = train_again(dataset, models, recipe("own", learning_rate=0.01, seeds=2))
    assert again.is_from_cache and again.model == first.model


FROM_OUTSIDE = {
    "the weights of its features": stack()
    + """
def features(shape):
    layer = layers.Dense(32)
    model = keras.Sequential([keras.Input(shape), layers.Flatten(), layer])
    layer.kernel.assign(np.load(PATH))
    return model
""",
    "a constant in its features": stack()
    + """
def features(shape):
    kernel = tf.constant(np.load(PATH))
    project = layers.Lambda(lambda x: x @ kernel)
    return keras.Sequential([keras.Input(shape), layers.Flatten(), project])
""",
    "its starting weights": stack(
        "layers.Flatten()",
        "layers.Dense(32, kernel_initializer=lambda shape, dtype: np.load(PATH))",
    ),
    "a constant": stack("layers.Flatten()", "layers.Lambda(lambda x: x @ np.load(PATH))"),
    "a setting that acts only in training": "RATE = float(abs(np.load(PATH)[0, 0]))\n"
    + stack("layers.Lambda(lambda x: x)", "layers.Dropout(RATE)"),
}


@pytest.mark.parametrize("kind", FROM_OUTSIDE)
def test_what_a_model_loads_from_outside_models_is_an_input(dataset, own_cache, tmp_path, kind):
    def save(seed):
        np.save(path, np.random.default_rng(seed).normal(0, 0.1, (144, 32)).astype(np.float32))

    path, wanted = tmp_path / "outside.npy", recipe("own", learning_rate=0.1)
    models = own_model(FROM_OUTSIDE[kind].replace("PATH", repr(str(path))))
    save(0)
    (old,) = train(dataset, models, wanted)
    save(1)
    (new,) = train_again(dataset, models, wanted)
    assert not new.is_from_cache and new.weights_sha256 != old.weights_sha256
    probabilities = export.classify(new.model, dataset.images["test"])
    np.testing.assert_allclose(probabilities.max(axis=1), new.test_confidence, atol=1e-5)
    save(0)
    (again,) = train_again(dataset, models, wanted)
    assert again.is_from_cache and again.model == old.model


ONLY_IN_TRAINING = {
    "a regulariser": stack(
        "layers.Dense(2, kernel_regularizer=lambda w: KNOB * keras.ops.sum(w * w))"
    ),
    "a constraint": "class Clip(keras.constraints.Constraint):\n"
    "    def __call__(self, w):\n        return tf.clip_by_value(w, -KNOB, KNOB)\n"
    + stack("layers.Dense(2, kernel_constraint=Clip())"),
    "a gradient": "@tf.custom_gradient\ndef scaled(x):\n    return x, lambda g: KNOB * g\n"
    + stack("layers.Dense(2)", "layers.Lambda(scaled)"),
    "a frozen layer": stack("layers.Dense(2, trainable=KNOB > 1)", "layers.Lambda(lambda x: x)"),
    "a layer's seed": stack("layers.Dropout(0.5, seed=int(KNOB))", "layers.Lambda(lambda x: x)"),
}


@pytest.mark.parametrize("kind", ONLY_IN_TRAINING)
def test_an_outside_value_that_acts_only_in_training_is_an_input(dataset, monkeypatch, kind):
    models = own_model(f"import os\nKNOB = float(os.environ['KNOB'])\n{ONLY_IN_TRAINING[kind]}")
    inputs = []
    for value in "121":
        monkeypatch.setenv("KNOB", value)
        inputs.append(runner_for(dataset, models).provenance(recipe("own")).inputs)
    assert inputs[0] == inputs[2] != inputs[1]


def test_a_model_that_calls_python_in_training_is_not_cached(dataset, own_cache):
    source = "class Noise(layers.Layer):\n    def call(self, x, training=False):\n"
    source += "        python = tf.numpy_function(abs, [0.0], x.dtype) if training else 0.0\n"
    source += "        return x + tf.reduce_sum(python)\n"
    for _ in range(2):
        (output,) = train(dataset, own_model(source + stack("Noise()")), recipe("own", steps=2))
        assert not output.is_from_cache


def test_a_variable_that_a_model_file_sets_does_not_outlast_it(dataset):
    source = "import os\nos.environ.setdefault('SLOPE', '1')\n" + stack()
    runner_for(dataset, own_model(source)).provenance(recipe("own"))
    assert "SLOPE" not in os.environ


@pytest.mark.parametrize(
    "line",
    [
        "keras.config.set_floatx('float16')",
        "keras.config.set_epsilon(0.1)",
        "keras.config.set_image_data_format('channels_first')",
        "keras.config.set_dtype_policy('mixed_bfloat16')",
        "tf.config.optimizer.set_experimental_options({'remapping': False})",
        "tf.config.optimizer.set_jit(True)",
        "tf.config.run_functions_eagerly(True)",
    ],
)
def test_a_global_setting_does_not_outlast_the_file_that_set_it(dataset, line):
    def inputs(source):
        return runner_for(dataset, own_model(source)).provenance(recipe("own")).network

    plain = inputs(stack())
    assert inputs(f"{line}\n{stack()}") != plain
    assert inputs(stack()) == plain


@pytest.mark.slow
def test_an_interrupted_run_goes_on_and_verify_uses_no_cache(project, own_cache):
    project.set(train__seeds=12, train__steps=15_000)
    stage = [sys.executable, "-m", "pipeline.stages.train"]
    with project.start(*stage, stderr=subprocess.PIPE) as process:
        wait_until(lambda: count_entries(own_cache))
        process.send_signal(signal.SIGKILL)
    assert re.search(r"x 15,000 steps, and \d+ seeds? from the cache", project.repro().stderr)
    before = files.digests(files.read(own_cache))
    verified = project.digitlab("verify")
    assert "identical bits" in verified.stdout and "12 x 15,000 steps\n" in verified.stderr
    assert files.digests(files.read(own_cache)) == before


def count_entries(cache):
    with suppress(sqlite3.Error), closing(sqlite3.connect(cache / "work/cache.db")) as database:
        return database.execute("SELECT COUNT(*) FROM Cache").fetchone()[0]
