"""Test that photos and scans of writing become images like MNIST's."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from pipeline.data import pictures, preparation
from pipeline.data.dataset import Preparation
from pipeline.data.examples import Picture
from pipeline.data.handwriting import reading
from pipeline.errors import Problem
from tests.helpers import forms, redraw
from tests.helpers.redraw import letter

LIKE_MNIST = Preparation(
    method="handwriting", shape=(28, 28, 1), white=255, source_size=(28, 28), one_piece=True
)
BLANK = np.zeros((28, 28))


def prepare(path, chosen=LIKE_MNIST):
    return preparation.prepare(pictures.decode(Picture(str(path))).pixels, chosen)


def read(grey):
    return reading.each_character(grey, (28, 28))


def likeness(image, original):
    """Return the correlation of two images after centring both."""
    shift = np.subtract(ndimage.center_of_mass(image), ndimage.center_of_mass(original))
    return np.corrcoef(image.ravel(), ndimage.shift(original, shift, order=1).ravel())[0, 1]


def kinds(characters):
    return [int(likeness(image, letter(1)) > likeness(image, letter(0))) for image in characters]


@pytest.mark.parametrize("style", redraw.STYLES)
def test_a_photo_or_scan_comes_out_as_mnist_would_hold_it(tmp_path, style):
    image = prepare(redraw.redraw(letter(1), style, tmp_path / "x", np.random.default_rng(1)))
    assert np.ptp(np.nonzero(image)[0]) + 1 == 20
    assert ndimage.center_of_mass(image) == pytest.approx((14, 14), abs=1.5)
    assert likeness(image, letter(1)) > 0.8


def test_the_data_sets_own_form_passes_and_other_models_get_a_resize(tmp_path):
    shifted = np.roll(letter(0), 4, axis=1)
    Image.fromarray(shifted).convert("RGBA").save(tmp_path / "own.png")
    assert np.array_equal(prepare(tmp_path / "own.png"), shifted)
    Image.fromarray(255 - letter(0)).resize((280, 280), Image.NEAREST).save(tmp_path / "large.png")
    resized = prepare(tmp_path / "large.png", LIKE_MNIST.model_copy(update={"method": "resize"}))
    assert np.abs(resized - (255.0 - letter(0))).mean() < 5


def test_a_photo_of_bare_paper_is_blank(tmp_path):
    for seed in range(20):
        path = redraw.redraw(BLANK, "photo", tmp_path / "x", np.random.default_rng(seed))
        assert read(np.asarray(Image.open(path).convert("L"))) == []


def test_a_folder_of_photos_trains_on_the_same_preparation(tmp_path):
    paths = [p for k in (0, 1) for p in redraw.redraw_all([letter(k)] * 6, tmp_path / "TL"[k], k)]
    dataset = forms.prepare(tmp_path)
    assert dataset.info.preparation.method == "handwriting"
    assert (dataset.info.shape, dataset.info.classes) == ((28, 28, 1), ["L", "T"])
    found = {bytes(image) for images in dataset.images.values() for image in images}
    assert found == {bytes(prepare(path, dataset.info.preparation)) for path in paths}

    Image.new("L", (90, 90), 200).save(paths[3])
    with pytest.raises(Problem, match=f"(?s){paths[3].name} is blank.*data.prepare to resize"):
        forms.prepare(tmp_path)


@pytest.mark.parametrize("paper", redraw.PAPERS)
@pytest.mark.parametrize("is_on_a_desk", [False, True])
def test_a_page_is_read_in_reading_order(paper, is_on_a_desk):
    random = np.random.default_rng(3)
    written = random.integers(0, 2, (3, 5))
    photo = redraw.page([[letter(kind) for kind in row] for row in written], paper, random)
    if is_on_a_desk:
        photo = redraw.on_a_desk(photo, random)
    assert kinds(read(photo)) == written.ravel().tolist()


@pytest.mark.parametrize("box", redraw.BOXES)
def test_a_forms_lines_are_not_ink(box):
    random = np.random.default_rng(0)
    for kind in (0, 1, 0, 1):
        (character,) = read(redraw.in_a_box(letter(kind), box, random))
        assert likeness(character, letter(kind)) > 0.75
        assert read(redraw.in_a_box(BLANK, box, random)) == []


@pytest.mark.parametrize("paper", redraw.PAPERS)
def test_an_empty_page_is_blank(paper):
    assert read(redraw.page([[BLANK] * 5] * 4, paper, np.random.default_rng(0))) == []


@pytest.mark.parametrize("kind", [0, 1])
def test_straight_strokes_in_a_tight_crop_are_ink(kind):
    ink = redraw.pen_stroke(letter(kind), 200, 8)
    (character,) = read((255 - 220 * ink).astype(np.uint8))
    assert likeness(character, letter(kind)) > 0.75


def test_a_character_in_pieces_is_one(mnist):
    """About one MNIST digit in fifty has a stroke that stands apart, as the flag of a 5 does."""
    digits = mnist.pictures("test")[:3000]
    broken = [digit for digit in digits if ndimage.label(digit > 100, np.ones((3, 3)))[1] > 1]
    scans = [(255 - redraw.enlarge(digit, 112).clip(0, 255)).astype(np.uint8) for digit in broken]
    assert len(scans) > 30
    assert np.mean([len(read(scan)) == 1 for scan in scans]) > 0.95


def test_data_whose_characters_have_separate_parts_is_never_split(tmp_path):
    random = np.random.default_rng(0)
    for kind in (0, 1):
        pairs = [redraw.page([[letter(kind)] * 2], "plain", random) for _ in range(5)]
        forms.save(tmp_path, f"{kind}/{{}}.png", pairs)
    chosen = forms.prepare(tmp_path).info.preparation
    new_pair = redraw.page([[letter(0)] * 2], "plain", random)
    assert len(preparation.prepare_each_character(new_pair, chosen)) == 1
    assert len(preparation.prepare_each_character(new_pair, LIKE_MNIST)) == 2
