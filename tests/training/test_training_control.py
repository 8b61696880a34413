"""Epochs, patience, augmentation, and the cache of finished seeds."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy import ndimage

from pipeline import files
from pipeline.data.dataset import Preparation
from pipeline.errors import Problem
from pipeline.training import augmentation, export, fitting, schedule
from pipeline.training.finished import FinishedSeeds
from pipeline.training.trainer import Trainer
from tests.helpers import forms, redraw
from tests.helpers.sandbox import pretend_installed
from tests.helpers.servers import wait_until
from tests.helpers.training import SHIPPED, own_model, recipe, stack, train


def bits(outputs):
    return [(o.weights_sha256, o.losses, o.curve.tolist(), o.first_losses) for o in outputs]


def test_epochs_replace_steps(dataset):
    by_epochs = train(dataset, SHIPPED, recipe(epochs=2.5, steps=1, batch_size=50))
    assert len(dataset.labels["train"]) == 480
    assert bits(by_epochs) == bits(train(dataset, SHIPPED, recipe(steps=24, batch_size=50)))
    with pytest.raises(Problem, match="epochs is 1e\\+06, which makes 480,000,000 steps"):
        train(dataset, SHIPPED, recipe(epochs=1e6, batch_size=1))


@pytest.fixture(scope="module")
def mislabelled(dataset):
    """A third of the training labels are wrong, so a model that goes on learns them."""
    labels = dataset.labels["train"].copy()
    labels[::3] = (labels[::3] + 1) % 4
    return replace(dataset, labels=dataset.labels | {"train": labels})


def test_patience_stops_early_and_keeps_the_best_weights(mislabelled):
    settings = {"learning_rate": 0.05, "batch_size": 48, "seeds": 3}
    outputs = train(mislabelled, SHIPPED, recipe(epochs=500, patience=3, **settings))
    assert len({len(output.curve) for output in outputs}) > 1
    for output in outputs:
        assert np.array_equal(output.curve["step"], 10 * np.arange(1, len(output.curve) + 1))
        assert output.curve["validation_loss"].argmin() == len(output.curve) - 4
        assert output.losses["validation"] == output.curve["validation_loss"].min()

    kept = outputs[0]
    best_step = int(kept.curve["step"][-4])
    shorter = train(mislabelled, SHIPPED, recipe(steps=best_step, **settings))[0]
    assert (kept.weights_sha256, kept.model) == (shorter.weights_sha256, shorter.model)


def test_a_result_with_patience_is_logged_compared_and_verified(project):
    project.set(train__epochs=400, train__patience=2, train__learning_rate=0.3)
    assert " to " in project.repro().stderr.partition("Trained softmax")[2].splitlines()[0]
    curves = pd.read_csv(project.root / "results/curves.csv").groupby("seed")["step"]
    assert curves.max().nunique() > 1 and curves.max().max() < 3000
    assert "train.patience" in project.digitlab("compare", "main", "--format", "html").stdout
    assert "identical bits" in project.digitlab("verify").stdout


@pytest.mark.parametrize("augment", ["digits", "photos"])
def test_augmentation_follows_the_seed_and_the_step_alone(dataset, augment, monkeypatch):
    wanted = recipe(augment=augment, seeds=3, learning_rate=0.05)
    among = train(dataset, SHIPPED, wanted)
    monkeypatch.setattr(fitting, "SECONDS_A_CALL", 0)  # one step a call
    (alone,) = train(dataset, SHIPPED, recipe(augment=augment, seed=2, learning_rate=0.05))
    (plain,) = train(dataset, SHIPPED, recipe(seed=2, learning_rate=0.05))
    assert bits([alone]) == bits(among[2:])
    assert alone.weights_sha256 != plain.weights_sha256

    assert len(alone.model["data/model.keras"]) == len(plain.model["data/model.keras"])
    probabilities = export.classify(alone.model, dataset.images["test"])
    np.testing.assert_allclose(probabilities.max(axis=1), alone.test_confidence, atol=1e-5)


def varied(name, image, info, label=0, seed_and_step=(0, 0)):
    images = np.tile(image.reshape(1, *image.shape[:2], -1) / np.float32(255), (400, 1, 1, 1))
    start = tf.constant(seed_and_step, tf.int64)
    return augmentation.augment(
        name, tf.constant(images), tf.fill([400], label), info, start
    ).numpy()


def as_digits(info):
    preparation = Preparation(
        method="handwriting", shape=(28, 28, 1), white=255, source_size=(28, 28), one_piece=True
    )
    return info.model_copy(update={"preparation": preparation, "classes": list("0123456789")})


def test_digits_are_moved_within_the_stated_limits_and_never_flipped(dataset):
    dot = np.zeros((28, 28), np.uint8)
    dot[12:16, 12:16] = 255
    centres = np.array(
        [ndimage.center_of_mass(x[..., 0]) for x in varied("digits", dot, dataset.info)]
    )
    assert 1.7 < np.abs(centres - 13.5).max() < 3.2
    assert np.abs(centres.mean(axis=0) - 13.5).max() < 0.2

    images = varied("digits", redraw.letter(1), dataset.info)
    assert all(image[:12, :14].sum() > image[:12, 14:].sum() for image in images)  # still an L
    for other in ((0, 1), (1, 0)):
        assert not np.allclose(images, varied("digits", redraw.letter(1), dataset.info, 0, other))


def test_only_ones_gain_upstrokes_and_feet(dataset):
    stem = np.zeros((28, 28), np.uint8)
    stem[4:24, 13:16] = 255

    def share_flourished(info, label):
        widest = (varied("digits", stem, info, label)[..., 0] > 0.4).sum(axis=2).max(axis=1)
        return np.mean(widest > 5)

    assert 0.15 < share_flourished(as_digits(dataset.info), label=1) < 0.4
    assert share_flourished(as_digits(dataset.info), label=7) == 0
    assert share_flourished(dataset.info, label=1) == 0


def test_photos_are_cropped_flipped_and_relit(dataset):
    halves = np.zeros((20, 30, 3), np.uint8)
    halves[:, :15, 0] = halves[:, 15:, 2] = 150
    images = varied("photos", halves, dataset.info)
    assert images.shape == (400, 20, 30, 3) and images.max(axis=3).min() > 0.2  # no black margin
    assert 0.4 < np.mean(images[:, 0, 0, 0] > images[:, 0, 0, 2]) < 0.6
    red_shares = (images[..., 0] > images[..., 2]).mean(axis=(1, 2))
    assert 0.36 < red_shares.min() < 0.45 and 0.55 < red_shares.max() < 0.64
    assert np.ptp(images.max(axis=(1, 2, 3))) > 0.25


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
        (dataset, models | {"models/start.npy": b""}, recipe("own")),
        (forms.prepare(tmp_path / "other.npz"), models, recipe("own")),
    ]:
        assert not train(data, code, wanted)[0].is_from_cache
    assert train(dataset, models, recipe("own", device="auto", seeds=2))[0].is_from_cache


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


def test_a_cancelled_training_keeps_the_seeds_that_finished(dataset, own_cache, monkeypatch):
    cancelled, put = threading.Event(), FinishedSeeds.put
    monkeypatch.setattr(FinishedSeeds, "put", lambda *args: (put(*args), cancelled.set()))
    with pytest.raises(CancelledError):
        Trainer(dataset, SHIPPED, cancelled).train(recipe(seeds=12))
    outputs = train(dataset, SHIPPED, recipe(seeds=12))
    assert 0 < sum(output.is_from_cache for output in outputs) < 12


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


def test_checks_are_ten_or_with_patience_one_an_epoch():
    assert schedule.checks(recipe(steps=1000).train, 500) == list(range(100, 1001, 100))
    assert schedule.checks(recipe(steps=1000, patience=2).train, 500) == list(range(5, 1001, 5))
    assert schedule.checks(recipe(steps=3, patience=2).train, 500) == [1, 2, 3]


def test_another_version_of_any_library_misses_the_cache(project, own_cache, tmp_path):
    stage = ["--force", "--single-item", "train"]
    project.repro(*stage)
    assert "from the cache" in project.repro(*stage).stderr
    pretend_installed(project, tmp_path / "site", "some_library", "2.0")
    assert "from the cache" not in project.repro(*stage).stderr
