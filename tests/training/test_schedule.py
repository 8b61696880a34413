"""Epochs and patience."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import Problem
from pipeline.training import schedule
from tests.helpers.training import SHIPPED, bits, recipe, train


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


@pytest.mark.slow
def test_a_result_with_patience_is_logged_compared_and_verified(project):
    project.set(train__epochs=400, train__patience=2, train__learning_rate=0.3)
    assert " to " in project.repro().stderr.partition("Trained softmax")[2].splitlines()[0]
    curves = pd.read_csv(project.root / "results/curves.csv").groupby("seed")["step"]
    assert curves.max().nunique() > 1 and curves.max().max() < 3000
    assert "train.patience" in project.digitlab("compare", "main", "--format", "html").stdout
    assert "identical bits" in project.digitlab("verify").stdout


def test_checks_are_ten_or_with_patience_one_an_epoch():
    assert schedule.checks(recipe(steps=1000).train, 500) == list(range(100, 1001, 100))
    assert schedule.checks(recipe(steps=1000, patience=2).train, 500) == list(range(5, 1001, 5))
    assert schedule.checks(recipe(steps=3, patience=2).train, 500) == [1, 2, 3]
