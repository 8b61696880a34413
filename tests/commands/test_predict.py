import io
import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.helpers import forms, redraw
from tests.helpers.sandbox import blobs


def predict(project, *arguments, status=0):
    done = project.digitlab("predict", *arguments, "--format", "csv", status=status)
    return pd.read_csv(io.StringIO(done.stdout)), done.stderr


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


@pytest.mark.slow
def test_redrawn_digits_cost_little(digits, mnist, tmp_path):
    images, labels = mnist.pictures("test")[:300], mnist.labels["test"][:300]
    redraw.redraw_all(images, tmp_path / "photos", seed=0)
    table, _ = predict(digits, tmp_path / "photos")
    originals = pd.read_csv(digits.root / "results/test_predictions.csv")["seed_0"][:300]
    assert (table["label"] == labels).mean() >= (originals == labels).mean() - 0.02


def test_a_number_and_a_page_are_read_digit_by_digit(digits, mnist, tmp_path):
    images, labels = mnist.pictures("test")[:40], mnist.labels["test"][:40]
    random = np.random.default_rng(0)
    number = redraw.page(images[None, :10], "plain", random)
    page = redraw.page(images[10:].reshape(5, 6, 28, 28), "ruled", random)
    for name, picture in (("a.jpg", number), ("b.jpg", page)):
        Image.fromarray(picture).save(tmp_path / name)
    redraw.redraw(images[0], "photo", tmp_path / "c", random)
    table, _ = predict(digits, tmp_path)
    assert list(table) == ["file", "character", "label", "probability"]
    assert table["character"].tolist() == [*range(1, 11), *range(1, 31), 1]
    assert (table["label"][:40] == labels).mean() > 0.8
    assert "character" not in predict(digits, tmp_path / "c.jpg")[0]


def photos_of_discs(folder):
    for colour in ("red", "green", "purple"):
        forms.save(folder, f"{colour}/{{}}.png", [redraw.disc(colour, seed) for seed in range(30)])


def scans_with_stray_marks(folder):
    """Write scans of which a few seem to hold a second character, but are still one example."""
    random = np.random.default_rng(0)
    for kind in (0, 1):
        count = [1] * 29 + [2]
        scans = [redraw.page([[redraw.letter(kind)] * n], "plain", random) for n in count]
        forms.save(folder, f"{'TL'[kind]}/{{}}.png", scans)


def table_up_to_16(folder):
    images, labels = blobs(300)
    folder.mkdir()
    forms.as_csv(folder, "train", np.rint(images / 16).astype(np.uint8), labels)


@pytest.mark.parametrize("write", [photos_of_discs, scans_with_stray_marks, table_up_to_16])
def test_predict_on_the_data_itself_gives_the_recorded_predictions(project, write):
    write(project.root / "own")
    project.set(data__source="own", data__holdout=0.3, train__learning_rate=0.01)
    project.repro("evaluate")
    assert project.json("results/metrics.json")["test_accuracy"] > 0.8
    table, _ = predict(project, "own")
    names = table["file"].str.removeprefix("own/")
    if "row" in table:
        names += ":" + (table["row"] + 1).astype(str)
    answers = table["label"].astype(str).set_axis(names)

    data = project.json("results/result.json")["data"]
    assert len(answers) == sum(split["count"] for split in data["splits"].values())
    for split in ("test", "validation"):
        recorded = pd.read_csv(project.root / f"results/{split}_predictions.csv")
        expected = [data["classes"][label] for label in recorded["seed_0"]]
        assert answers[recorded["source"]].tolist() == expected


def test_the_served_model_takes_colour(project):
    photos_of_discs(project.root / "own")
    project.set(data__source="own", train__learning_rate=0.01)
    project.repro("evaluate")
    model = mlflow.pyfunc.load_model(project.root / "outputs/model")
    assert model.metadata.metadata["shape"] == [40, 40, 3]
    colours = model.metadata.metadata["classes"]
    rows = np.array([redraw.disc(colour, seed=99).ravel() for colour in colours], np.float32)
    assert model.predict(rows).argmax(axis=1).tolist() == [0, 1, 2]
