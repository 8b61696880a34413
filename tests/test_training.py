import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.model import export, networks, schedule, training
from pipeline.params import Model, Recipe, Train
from pipeline.trained import Diverged, log_softmax
from tests import forms
from tests.sandbox import blobs


def recipe(name="softmax", **train):
    return Recipe(
        model=Model(name=name), train=Train(**{"steps": 30, "seeds": 1, "device": "cpu"} | train)
    )


def reference(dataset, train):
    """Softmax regression in float64, from the formulas in docs/model.md."""
    images, labels = dataset.images["train"], dataset.labels["train"]
    classes = len(dataset.about.classes)
    w, b = np.zeros((images.shape[1], classes)), np.zeros(classes)
    dw, db = 0, 0
    for batch in schedule.Batches(len(labels), train.batch_size, train.seed).take(train.steps):
        x, t = images[batch] / 255, np.eye(classes)[labels[batch]]
        t = t * (1 - train.label_smoothing) + train.label_smoothing / classes
        y = np.exp(x @ w + b)
        y /= y.sum(axis=1, keepdims=True)
        dw = train.momentum * dw - train.learning_rate * x.T @ (y - t) / len(x)
        db = train.momentum * db - train.learning_rate * (y - t).mean(axis=0)
        w, b = w + dw, b + db
    return w, dataset.images["test"] / 255 @ w + b


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    path, (x, y) = tmp_path_factory.mktemp("data") / "blobs.npz", blobs(600, side=12, classes=4)
    np.savez(path, x_train=x, y_train=y)
    return forms.prepare(path)


@pytest.fixture(scope="module")
def trainer(dataset):
    return training.Trainer(dataset, {})


@pytest.mark.parametrize(
    "settings",
    [
        {"steps": 1},
        {"steps": 200, "learning_rate": 0.05},
        {"learning_rate": 0.02, "momentum": 0.9, "label_smoothing": 0.1},
    ],
)
def test_steps_follow_the_formulas(trainer, dataset, settings):
    trained, _ = trainer.train(wanted := recipe(**settings))
    weights, logits = reference(dataset, wanted.train)
    np.testing.assert_allclose(trained.kernel, weights, atol=2e-6)
    np.testing.assert_allclose(trained.logits["test"][0], logits, atol=3e-5)


def test_the_whole_mnist_run_follows_the_formulas(mnist):
    trained, _ = training.Trainer(mnist, {}).train(wanted := recipe(steps=1000))
    weights, logits = reference(mnist, wanted.train)
    np.testing.assert_allclose(trained.kernel, weights, atol=1e-4)
    assert np.array_equal(trained.logits["test"][0].argmax(axis=1), logits.argmax(axis=1))


def test_a_networks_regulariser_counts(dataset, monkeypatch):
    def penalised(shape, classes):
        options = {"kernel_initializer": "zeros", "kernel_regularizer": "l2"}
        return [networks.layers.Dense(classes, activation="softmax", **options)]

    plain, _ = training.Trainer(dataset, {}).train(recipe(learning_rate=0.1))
    monkeypatch.setattr(networks, "softmax", penalised)
    shrunk, _ = training.Trainer(dataset, {}).train(recipe(learning_rate=0.1))
    assert np.abs(shrunk.kernel).sum() < 0.99 * np.abs(plain.kernel).sum()


def test_training_never_holds_the_test_labels(trainer):
    assert "test" not in trainer.data.labels


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("softmax", {"momentum": 0.9}),
        ("expert", {"optimizer": "adam"}),
        ("cnn", {"optimizer": "adamw", "weight_decay": 0.1, "schedule": "cosine"}),
    ],
)
def test_a_seed_gives_the_same_bits_alone_or_among_others(trainer, dataset, name, settings):
    settings = {"learning_rate": 0.001, "batch_size": 16, "steps": 12} | settings
    among, first = trainer.train(recipe(name, seeds=5, **settings))
    alone, model = training.Trainer(dataset, {}).train(recipe(name, seed=3, **settings))
    assert len(set(among.record.weights.values())) == 5
    assert alone.record.weights[3] == among.record.weights[3]
    assert np.array_equal(alone.logits["test"][0], among.logits["test"][3])
    assert trainer.train(recipe(name, seed=3, **settings))[1] == model

    expected = np.exp(log_softmax(among.logits["test"][0]))  # the first seed is the one kept
    for rows in (dataset.images["test"], dataset.images["test"] / 255):
        np.testing.assert_allclose(export.classify(first, rows), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("optimizer", "number"), [("sgd", {"momentum": 0.5}), ("adamw", {"weight_decay": 0.5})]
)
def test_numbers_take_effect_without_a_new_trace(trainer, optimizer, number):
    changes = [
        {},
        number,
        {"learning_rate": 0.01},
        {"batch_size": 7},
        {"label_smoothing": 0.2},
        {"steps": 5},
        {"schedule": "cosine"},
    ]
    trainer.train(recipe(optimizer=optimizer))
    traced = dict(trainer.loops)
    digests = {
        trainer.train(recipe(optimizer=optimizer, **c))[0].record.weights[0] for c in changes
    }
    assert len(digests) == len(changes)
    assert trainer.loops == traced  # concrete functions, which cannot trace again


def test_huge_logits_stay_finite_and_nan_is_an_error(trainer):
    trained, _ = trainer.train(recipe(learning_rate=1e4))
    assert np.isfinite(trained.curves).all()
    assert trained.curves[0, :, 1].max() > 1000  # a clipped softmax could not pass 17
    with pytest.raises(Diverged, match="seed 0 became NaN.*Lower train.learning_rate"):
        trainer.train(recipe(learning_rate=1e39))


@given(st.integers(1, 50), st.integers(1, 70), st.lists(st.integers(1, 9), min_size=1, max_size=5))
def test_batches_are_whole_epochs_however_they_are_taken(examples, size, takes):
    batches = schedule.Batches(examples, size, seed=1)
    stream = np.concatenate([batches.take(steps) for steps in takes])
    assert np.array_equal(stream, schedule.Batches(examples, size, seed=1).take(sum(takes)))
    epochs = stream.ravel()[: stream.size // examples * examples].reshape(-1, examples)
    assert (np.sort(epochs) == np.arange(examples)).all()


@given(st.integers(1, 500))
def test_cosine_warms_up_then_decays(steps):
    rates = schedule.rates(Train(schedule="cosine", steps=steps))
    peak = rates.argmax()
    assert (len(rates), rates[peak]) == (steps, 0.5)
    assert peak <= 0.1 * steps
    assert rates.min() > 0
    assert (np.diff(rates[: peak + 1]) > 0).all()
    assert (np.diff(rates[peak:]) <= 0).all()
