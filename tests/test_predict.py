import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage

from pipeline.data import handwriting, pictures
from pipeline.errors import Problem
from tests import forms, redraw
from tests.sandbox import blobs


def predict(project, *arguments, status=0):
    done = project.digitlab("predict", *arguments, "--format", "csv", status=status)
    return pd.read_csv(io.StringIO(done.stdout)), done.stderr


def stroke(kind):
    """An L or a T, as MNIST would hold it."""
    image = np.zeros((28, 28), np.uint8)
    image[4:24, (8 if kind else 13) : (11 if kind else 16)] = 255
    image[(21 if kind else 4) : (24 if kind else 7), 8:21] = 255
    return image


@pytest.mark.parametrize("style", redraw.STYLES)
def test_a_photo_or_scan_comes_out_as_mnist_would_hold_it(tmp_path, style):
    path = redraw.redraw(stroke(1), style, tmp_path / "x", np.random.default_rng(1))
    image = pictures.prepare(path, (28, 28), is_handwriting=True)
    assert np.ptp(np.nonzero(image)[0]) + 1 == 20
    assert ndimage.center_of_mass(image) == pytest.approx((14, 14), abs=1.5)
    centred = ndimage.shift(
        stroke(1),
        np.subtract(ndimage.center_of_mass(image), ndimage.center_of_mass(stroke(1))),
        order=1,
    )
    assert np.corrcoef(image.ravel(), centred.ravel())[0, 1] > 0.8


def test_the_data_sets_own_form_passes_and_other_models_get_a_resize(tmp_path):
    Image.fromarray(np.roll(stroke(0), 4, axis=1)).convert("RGBA").save(tmp_path / "own.png")
    assert np.array_equal(
        pictures.prepare(tmp_path / "own.png", (28, 28), True), np.roll(stroke(0), 4, axis=1)
    )
    Image.fromarray(255 - stroke(0)).resize((280, 280), Image.NEAREST).save(tmp_path / "large.png")
    resized = pictures.prepare(tmp_path / "large.png", (28, 28), is_handwriting=False)
    assert np.abs(resized - (255.0 - stroke(0))).mean() < 5


def test_a_photo_of_bare_paper_is_blank(tmp_path):
    for seed in range(20):
        path = redraw.redraw(
            np.zeros((28, 28)), "photo", tmp_path / "x", np.random.default_rng(seed)
        )
        with pytest.raises(Problem, match="x.jpg is blank"):
            pictures.prepare(path, (28, 28), is_handwriting=True)


def test_a_folder_of_photos_trains_on_the_same_preparation(tmp_path):
    paths = [p for k in (0, 1) for p in redraw.redraw_all([stroke(k)] * 6, tmp_path / "TL"[k], k)]
    dataset = forms.prepare(tmp_path)
    assert (dataset.info.shape, dataset.info.handwriting, dataset.info.classes) == (
        (28, 28),
        True,
        ["L", "T"],
    )
    found = {bytes(image) for images in dataset.images.values() for image in images}
    assert found == {bytes(pictures.prepare(path, (28, 28), True)) for path in paths}
    paths[3].write_bytes(b"")
    with pytest.raises(Problem, match=f"{paths[3].name} cannot be read"):
        forms.prepare(tmp_path)


def test_textures_are_not_taken_for_handwriting():
    images = blobs(5, side=100)[0]
    assert not handwriting.resembles_mnist(images)
    assert not handwriting.is_on_paper(images[0].astype(np.float32))


def test_pictures_and_tables_agree_and_bad_files_are_named(project, tmp_path):
    images, labels = blobs(600, seed=1)
    forms.frame(images, labels).iloc[:, 1:].to_csv(tmp_path / "rows.csv", index=False)
    Image.fromarray(images[4]).save(project.root / "=1+1.png")
    Image.new("L", (8, 8)).save(tmp_path / "blank.png")
    (tmp_path / "broken.jpg").write_bytes(b"not a picture")
    inputs = [tmp_path / name for name in ("blank.png", "broken.jpg", "absent.png", "rows.csv")]
    table, errors = predict(project, "=1+1.png", *inputs, "--show", tmp_path / "seen.png", status=2)
    assert list(table) == ["file", "row", "label", "probability"]
    assert table.loc[0].tolist()[::2] == ["'=1+1.png", table["label"][5]]
    assert (table["label"][1:] == labels).mean() == pytest.approx(
        project.json("results/metrics.json")["test_accuracy"], abs=1e-6
    )
    assert all(
        name in errors for name in ("blank.png is blank", "broken.jpg cannot", "absent.png cannot")
    )
    assert Image.open(tmp_path / "seen.png").width > 900
    assert "over" in project.refuses("predict", "=1+1.png", "--show", "=1+1.png")

    shutil.rmtree(project.root / "outputs")
    other, _ = predict(project, tmp_path / "rows.csv", "--model", "slow")
    assert other["probability"].max() < 0.4 < table["probability"].max()


def test_redrawn_digits_cost_little(digits, mnist, tmp_path):
    images, labels = mnist.pictures("test")[:300], mnist.labels["test"][:300]
    redraw.redraw_all(images, tmp_path / "photos", seed=0)
    table, _ = predict(digits, tmp_path / "photos")
    originals = pd.read_csv(digits.root / "results/test_predictions.csv")["seed_0"][:300]
    assert (table["label"] == labels).mean() >= (originals == labels).mean() - 0.02
