import pickle
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from pipeline.errors import Diverged, Problem
from pipeline.params import Train
from pipeline.training import export, resources, schedule
from tests.helpers import forms
from tests.helpers.sandbox import blobs
from tests.helpers.training import SHIPPED, loops, recipe, train, train_again


def reference(dataset, train):
    """Softmax regression in float64, from the formulas in docs/model.md."""
    images, labels = dataset.images["train"], dataset.labels["train"]
    classes = len(dataset.info.classes)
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


@pytest.mark.parametrize(
    "settings",
    [
        {"steps": 1},
        {"steps": 200, "learning_rate": 0.05},
        {"learning_rate": 0.02, "momentum": 0.9, "label_smoothing": 0.1},
    ],
)
def test_steps_follow_the_formulas(dataset, settings):
    (output,) = train_again(dataset, SHIPPED, wanted := recipe(**settings))
    weights, logits = reference(dataset, wanted.train)
    np.testing.assert_allclose(output.first_kernel, weights, atol=2e-6)
    log_probabilities = special.log_softmax(logits, axis=1)
    loss = -log_probabilities[np.arange(len(logits)), dataset.labels["test"]].mean()
    assert output.losses["test"] == pytest.approx(loss, abs=1e-5)
    np.testing.assert_allclose(np.log(output.test_confidence), log_probabilities.max(1), atol=3e-5)


def test_the_whole_mnist_run_follows_the_formulas(mnist):
    (output,) = train(mnist, SHIPPED, wanted := recipe(steps=1000))
    weights, logits = reference(mnist, wanted.train)
    np.testing.assert_allclose(output.first_kernel, weights, atol=1e-4)
    assert np.array_equal(output.predicted["test"], logits.argmax(axis=1))


def test_the_test_labels_change_the_test_loss_alone(dataset):
    shifted = replace(dataset, labels=dataset.labels | {"test": (dataset.labels["test"] + 1) % 4})
    (other,), (usual,) = train(shifted, SHIPPED, recipe()), train(dataset, SHIPPED, recipe())
    assert (usual.weights_sha256, usual.model) == (other.weights_sha256, other.model)
    assert usual.losses["test"] < other.losses["test"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("softmax", {"momentum": 0.9}),
        ("expert", {"optimizer": "adam"}),
        ("cnn", {"optimizer": "adamw", "weight_decay": 0.1, "schedule": "cosine"}),
    ],
)
def test_a_seed_gives_the_same_bits_alone_or_among_others(dataset, name, settings):
    settings = {"learning_rate": 0.001, "batch_size": 16, "steps": 12} | settings
    among = train_again(dataset, SHIPPED, recipe(name, seeds=5, **settings))
    (alone,) = train(dataset, SHIPPED, recipe(name, seed=3, **settings))
    assert len({output.weights_sha256 for output in among}) == 5
    assert (alone.weights_sha256, alone.losses) == (among[3].weights_sha256, among[3].losses)
    assert train_again(dataset, SHIPPED, recipe(name, seed=3, **settings))[0].model == alone.model

    kept = among[0]
    assert "data/model.keras" in kept.model
    for rows in (dataset.images["test"], dataset.images["test"] / 255):
        probabilities = export.classify(kept.model, rows)
        np.testing.assert_allclose(probabilities.max(axis=1), kept.test_confidence, atol=1e-4)


@pytest.mark.parametrize(
    ("optimizer", "number"), [("sgd", {"momentum": 0.5}), ("adamw", {"weight_decay": 0.5})]
)
def test_numbers_take_effect_without_a_new_trace(dataset, optimizer, number):
    changes = [
        {},
        {"learning_rate": 0.01},
        {"batch_size": 7},
        {"label_smoothing": 0.2},
        {"steps": 5},
        {"schedule": "cosine"},
    ]
    train_again(dataset, SHIPPED, recipe(optimizer=optimizer))
    traced = loops()
    digests = {
        train_again(dataset, SHIPPED, recipe(optimizer=optimizer, **c))[0].weights_sha256
        for c in changes
    }
    assert len(digests) == len(changes)
    assert loops() == traced  # they hold concrete functions, which cannot trace again
    (retraced,) = train_again(dataset, SHIPPED, recipe(optimizer=optimizer, **number))
    assert retraced.weights_sha256 not in digests


def test_huge_logits_stay_finite_and_nan_is_an_error(dataset):
    (output,) = train_again(dataset, SHIPPED, recipe(learning_rate=1e4))
    assert np.isfinite(output.curve.tolist()).all()
    assert output.curve["train_loss"].max() > 1000  # a clipped softmax could not pass 17
    with pytest.raises(Diverged, match="seed 0 became NaN.*Lower train.learning_rate"):
        train_again(dataset, SHIPPED, recipe(learning_rate=1e39))


@given(st.integers(1, 50), st.integers(1, 70), st.lists(st.integers(1, 9), min_size=1, max_size=5))
def test_batches_are_whole_epochs_however_they_are_taken(examples, size, takes):
    batches = schedule.Batches(examples, size, seed=1)
    stream = np.concatenate([batches.take(steps) for steps in takes])
    assert np.array_equal(stream, schedule.Batches(examples, size, seed=1).take(sum(takes)))
    epochs = stream.ravel()[: stream.size // examples * examples].reshape(-1, examples)
    assert (np.sort(epochs) == np.arange(examples)).all()


@given(st.integers(1, 500))
def test_cosine_warms_up_then_decays(steps):
    rates = schedule.learning_rates(Train(schedule="cosine", steps=steps))
    peak = rates.argmax()
    assert (len(rates), rates[peak]) == (steps, 0.5)
    assert peak <= 0.1 * steps
    assert rates.min() > 0
    assert (np.diff(rates[: peak + 1]) > 0).all()
    assert (np.diff(rates[peak:]) <= 0).all()


@pytest.mark.slow
def test_memory_and_outputs_follow_the_examples_and_not_the_classes(tmp_path):
    x, y = blobs(22_000, classes=1000)
    np.savez(
        tmp_path / "x.npz", x_train=x[:2000], y_train=y[:2000], x_test=x[2000:], y_test=y[2000:]
    )
    dataset = forms.prepare(tmp_path / "x.npz")
    tracemalloc.start()
    outputs = train(dataset, SHIPPED, recipe(seeds=5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(pickle.dumps(outputs)) < 2e6  # every class's scores would be 400 MB
    assert peak < 150e6


def test_a_batch_far_past_the_data_is_refused_before_tensorflow_loads(project):
    project.set(model__name="cnn", train__batch_size=100_000)
    done = project.run(sys.executable, "-X", "importtime", "-m", "pipeline.stages.train", status=2)
    assert "100,000, but there are only 810 training examples. Lower it to 4,096" in done.stderr
    assert "tensorflow" not in done.stderr


def test_a_step_that_cannot_fit_in_memory_is_refused(dataset, monkeypatch):
    monkeypatch.setattr(resources, "free_memory", lambda: 200_000_000)
    with pytest.raises(Problem, match="needs about 0.4 GB.*0.2 GB is free. Lower train.batch_size"):
        train_again(dataset, SHIPPED, recipe("expert", batch_size=4000))
