"""A model file's `features`, and the pretrained network that `transfer` uses for them."""

import io
import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest

from models import transfer
from pipeline.errors import Problem
from pipeline.training import export, features
from tests.helpers import forms, redraw
from tests.helpers.sandbox import REPOSITORY
from tests.helpers.servers import free_port
from tests.helpers.training import own_model, recipe, stack, train

HEAD = """
def build(shape, classes, units=0):
    assert shape == (5, 5, 3), shape
    head = [layers.Flatten(), layers.Dense(classes, activation="softmax")]
    return keras.Sequential([keras.Input(shape), *head])
"""
FEATURES = """
def features(shape, gain=1.0):
    body = [layers.Conv2D(3, 3), layers.Dropout(0.5), layers.MaxPooling2D(), LAST]
    return keras.Sequential([keras.Input(shape), *body])
"""
STOCK = HEAD + FEATURES.replace("LAST", "layers.Rescaling(gain)")
CUSTOM = HEAD + FEATURES.replace("LAST", "layers.Lambda(lambda x: gain * x)")


@pytest.mark.parametrize("source", [STOCK, CUSTOM])
def test_the_logged_model_is_both_joined_and_seeds_keep_their_bits(dataset, source):
    among = train(dataset, own_model(source), recipe("own", seeds=3, steps=200))
    (alone,) = train(dataset, own_model(source), recipe("own", seed=2, steps=200))
    assert among[2].weights_sha256 == alone.weights_sha256 != among[0].weights_sha256
    assert np.mean(alone.predicted["test"] == dataset.labels["test"]) > 0.6
    assert ("data/model.keras" in alone.model) == (source == STOCK)
    probabilities = export.classify(alone.model, dataset.images["test"])
    np.testing.assert_allclose(probabilities.max(axis=1), alone.test_confidence, atol=1e-5)


def test_features_are_computed_once_for_each_picture(dataset, own_cache, tmp_path, monkeypatch):
    computed, trace = [], features.Features._trace

    def counting(*arguments):
        run = trace(*arguments)
        return lambda rows: computed.append(len(rows)) or run(rows)

    def count(data, source, wanted):
        computed.clear()
        return train(data, own_model(source), wanted)[0].weights_sha256, sum(computed)

    monkeypatch.setattr(features.Features, "_trace", counting)
    assert count(dataset, STOCK, recipe("own"))[1] == 600
    assert count(dataset, STOCK + "# An edit.\n", recipe("own", {"units": 1}, steps=9))[1] == 0
    assert count(dataset, STOCK, recipe("own", {"gain": 2.0}))[1] == 600

    pictures = np.concatenate([forms.noise(8, (12, 12)), dataset.pictures("train")])
    np.savez(tmp_path / "more.npz", x_train=pictures, y_train=np.arange(len(pictures)) % 4)
    more = forms.prepare(tmp_path / "more.npz")
    weights, new = count(more, STOCK, recipe("own"))
    monkeypatch.setenv("DIGITLAB_CACHE_GB", "0")
    assert (new, count(more, STOCK, recipe("own"))) == (8, (weights, 488))


@pytest.mark.parametrize(
    ("source", "wanted", "message"),
    [
        (STOCK, recipe("own", augment="photos"), "Set train.augment to none"),
        (STOCK, recipe("own", {"gian": 2}), "Did you mean gain.*`build` and `features`"),
        (stack() + "def features(shape): return 1", recipe("own"), "`features` returned int"),
        (stack() + "def features(): pass", recipe("own"), r"start as: def features\(shape\)"),
        (stack() + "def features(shape): 1 / 0", recipe("own"), "line 5.*\nZeroDivisionError"),
    ],
)
def test_mistakes_are_explained(dataset, source, wanted, message):
    with pytest.raises(Problem, match=message):
        train(dataset, own_model(source), wanted)


def test_the_resnet_gives_timms_own_features(resnet_weights):
    """The numbers are from timm 1.0.32: `create_model("resnet18.a1_in1k", num_classes=0)`."""
    y, x, channel = np.indices((224, 224, 3))
    image = (y * (channel + 1) + x * x // (20 + 9 * channel)) % 256 / 255
    ours = transfer.features(image.shape)(image[None].astype(np.float32)).numpy()[0]
    theirs = {73: 1.1475, 133: 1.8501, 203: 2.6214, 279: 1.1813, 454: 1.2974, 473: 1.606}
    assert ours[list(theirs)] == pytest.approx(list(theirs.values()), abs=2e-4)
    assert ours.sum() == pytest.approx(61.0154, abs=2e-3)


@pytest.fixture
def photos(project, own_cache):
    for colour in ("red", "green", "purple"):
        discs = [redraw.disc(colour, seed) for seed in range(20)]
        forms.save(project.root, f"photos/{colour}/{{}}.png", discs)
    project.digitlab("use", "transfer")
    project.set(data__source="photos", data__size=40, data__holdout=0.2, train__seeds=3)
    return project


@pytest.mark.slow
def test_transfer_logs_loads_predicts_verifies_and_sweeps(photos, resnet_weights):
    photos.repro()
    assert photos.json("results/metrics.json")["test_accuracy_mean"] > 0.9
    recorded = pd.read_csv(photos.root / "results/test_predictions.csv")
    done = photos.digitlab("predict", *("photos/" + recorded["source"]), "--format", "csv")
    classes = np.array(photos.json("results/result.json")["data"]["classes"])
    assert list(pd.read_csv(io.StringIO(done.stdout))["label"]) == list(classes[recorded["seed_0"]])

    model = mlflow.keras.load_model(photos.root / "outputs/model")
    assert classes[np.argmax(model(redraw.disc("red", 99).reshape(1, -1)))] == "red"
    assert "identical bits" in photos.digitlab("verify").stdout
    assert "1 already done" in photos.digitlab("sweep", "train.steps=500,50").stderr


@pytest.mark.slow
def test_offline_it_says_so_once_and_takes_a_local_file(photos, resnet_weights, tmp_path):
    photos.env = {"HF_HOME": tmp_path / "empty", "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    error = photos.repro(status=255).stderr
    assert error.count("Error:") == 1 and "Retrying" not in error
    assert "could not be fetched from Hugging Face" in error and "set model.weights" in error

    shutil.copy(resnet_weights, tmp_path / "resnet.safetensors")
    photos.set(model__weights=str(tmp_path / "resnet.safetensors"))
    photos.repro("train")
    (tmp_path / "resnet.safetensors").write_bytes(b"other")
    assert "is not the pinned" in photos.repro("--force", "train", status=255).stderr


@pytest.mark.slow
def test_the_default_recipe_fetches_nothing_and_undoes_transfers_size(project, tmp_path):
    assert "data.size: auto -> 224" in project.digitlab("use", "transfer").stdout
    assert "data.size: 224 -> auto" in project.digitlab("use", "softmax").stdout
    project.env = {"HF_HOME": tmp_path / "hub"}
    project.repro()
    assert not (tmp_path / "hub").exists()
    project.set(data__size=6)
    assert "data.size" not in project.digitlab("use", "cnn").stdout


@pytest.mark.slow
def test_transfer_on_the_eggs(project, resnet_weights):
    eggs = REPOSITORY.parent / "shared/pictures/eggs.zip"
    if not eggs.exists():
        pytest.skip("the eggs data set is not beside this checkout")
    project.digitlab("use", "transfer")
    project.set(data__source=str(eggs))
    project.repro("evaluate")
    assert project.json("results/metrics.json")["validation_accuracy_mean"] >= 0.93
