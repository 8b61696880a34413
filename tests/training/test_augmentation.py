import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

from pipeline.data.dataset import Preparation
from pipeline.training import augmentation, export, fitting
from tests.helpers import redraw
from tests.helpers.training import SHIPPED, bits, recipe, train


@pytest.mark.parametrize("augment", ["digits", "photos"])
def test_augmentation_follows_the_seed_and_the_step_alone(dataset, augment, monkeypatch):
    wanted = recipe(augment=augment, seeds=3, learning_rate=0.05)
    among = train(dataset, SHIPPED, wanted)
    monkeypatch.setattr(fitting, "SECONDS_PER_CALL", 0)  # one step a call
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
