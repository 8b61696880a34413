"""Test `digitlab data`, and the copies that it finds."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from pipeline.data import copies
from tests.helpers import forms
from tests.helpers.sandbox import Project


def photos(count, seed):
    return [
        np.asarray(Image.fromarray(x).resize((60, 60))) for x in forms.noise(count, (7, 7, 3), seed)
    ]


def saved_again(image):
    """Return a smaller, darker, compressed copy of the image."""
    buffer = io.BytesIO()
    Image.fromarray((0.9 * image).astype(np.uint8)).resize((48, 48)).save(
        buffer, "JPEG", quality=90, subsampling=0
    )
    return buffer.getvalue()


@pytest.fixture
def pets(tmp_path):
    for seed, name in enumerate(("cat", "dog")):
        for offset, (split, count) in enumerate((("train", 20), ("val", 3), ("test", 5))):
            forms.save(tmp_path, f"pets/{split}/{name}/{{}}.png", photos(count, 10 * offset + seed))
    return tmp_path / "pets"


def test_it_needs_no_project_and_writes_nothing_but_the_sheet(pets):
    shell = Project(pets.parent)
    report = json.loads(shell.digitlab("data", "pets", "--format", "json").stdout)
    assert report["classes"] == ["cat", "dog"]
    assert report["splits"] == {"train": 40, "validation": 6, "test": 10}
    assert (report["shape"], report["prepare"]) == ([60, 60, 3], "resize")
    assert report["digest"] == forms.prepare(pets).info.digest

    text = shell.digitlab("data", pets, "--show", "sheet.png").stdout
    assert ["cat", "20", "3", "5"] in [line.split() for line in text.splitlines()]
    assert "60x60 colour" in text and "No exact or near copies" in text
    assert np.ptp(np.asarray(Image.open(pets.parent / "sheet.png")), axis=2).mean() > 20
    assert sorted(path.name for path in pets.parent.iterdir()) == ["pets", "sheet.png"]
    assert "among the data" in shell.refuses("data", "pets", "--show", "pets/sheet.png")
    assert "not in a digitlab project" in shell.refuses("data")
    assert "absent does not exist" in shell.refuses("data", "absent")


def test_it_follows_the_projects_settings_and_download_prints_the_short_form(project, pets):
    forms.put(pets / "train/cat/leak.png", (pets / "test/cat/0.png").read_bytes())
    forms.put(pets / "train/dog/also.png", (pets / "train/cat/1.png").read_bytes())
    forms.put(
        pets / "train/dog/again.jpg", saved_again(np.asarray(Image.open(pets / "val/dog/2.png")))
    )
    forms.put(pets / "README", b"")
    project.set(data__source=str(pets), data__size=30)

    text = project.digitlab("data", cwd=project.root / "models").stdout
    assert "30x30 colour" in text
    assert "test/cat/0.png (test, cat) = train/cat/leak.png (dropped, cat)" in text
    assert "val/dog/2.png (validation, dog) = train/dog/again.jpg (train, dog)" in text
    assert "train/cat/1.png (train, cat) = train/dog/also.png (train, dog)" in text
    short = project.repro("download").stderr
    for words in ("42 train", "README", "Dropped 1 copy", "near copy", "under two labels"):
        assert words in short and words in text
    assert "leak.png" not in short


def test_no_copy_of_a_scored_example_is_trained_on_or_scored_twice(tmp_path):
    images, labels = forms.noise(100), np.arange(100) % 2
    np.savez(tmp_path / "x.npz", x_train=np.tile(images, (3, 1, 1)), y_train=np.tile(labels, 3))
    dataset = forms.prepare(tmp_path / "x.npz")
    train, validation, test = ({bytes(row) for row in rows} for rows in dataset.images.values())
    assert not train & (validation | test) and not validation & test
    assert len(train | validation | test) == 100
    assert len(test) == len(dataset.labels["test"]) == 10
    assert dataset.info.dropped_copies == 2 * len(validation | test)


def test_near_copies_are_found_among_many_and_other_digits_are_not(mnist, tmp_path):
    assert copies.near(mnist) == []
    train, labels = mnist.pictures("train"), mnist.labels["train"]

    def as_jpeg(image):
        buffer = io.BytesIO()
        Image.fromarray(image).save(buffer, "JPEG", quality=85)
        return np.asarray(Image.open(buffer))

    test = np.stack([as_jpeg(image) for image in train[:300]])
    np.savez(tmp_path / "x.npz", x_train=train, y_train=labels, x_test=test, y_test=labels[:300])
    pairs = [(a.source, b.source) for a, b in copies.near(forms.prepare(tmp_path / "x.npz"))]
    assert len(pairs) > 285
    assert all(copy.replace("test", "train") == original for copy, original in pairs)
