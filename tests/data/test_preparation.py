"""Test what `auto` chooses for size, colour and method, what overrides it, and the cache."""

import io
import shutil
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from pipeline import parallel, params
from pipeline.data import pictures, prepare_source, sources
from pipeline.data.examples import Picture
from pipeline.errors import Problem
from tests.helpers import forms, redraw
from tests.helpers.sandbox import blobs

COLOURS = ("red", "green", "purple")


def discs(folder, count=8, **style):
    for colour in COLOURS:
        images = [redraw.disc(colour, seed, **style) for seed in range(count)]
        forms.save(folder, f"{colour}/{{}}.png", images)
    return folder


def chosen(folder, **settings):
    preparation = forms.prepare(folder, **settings).info.preparation
    return preparation.method, preparation.shape


def test_colour_stays_and_each_choice_can_be_overridden(tmp_path):
    discs(tmp_path)
    assert chosen(tmp_path) == ("resize", (40, 40, 3))
    assert chosen(tmp_path, size=16) == ("resize", (16, 16, 3))
    assert chosen(tmp_path, size="12x20", colour=False) == ("resize", (12, 20, 1))
    assert chosen(tmp_path, prepare="handwriting", colour=False) == ("handwriting", (28, 28, 1))


def test_size_and_colour_leave_ids_and_splits_alone(tmp_path):
    for number, image in enumerate(forms.noise(12, (14, 14, 3))):
        forms.put(tmp_path / f"{number % 2}/.keep", b"")
        Image.fromarray(image).resize((1400, 1300)).save(tmp_path / f"{number % 2}/{number}.jpg")
    usual = forms.prepare(tmp_path)
    assert usual.info.shape == (119, 128, 3)
    for settings in ({"size": 8}, {"size": 800}, {"colour": False}):
        other = forms.prepare(tmp_path, **settings)
        assert other.info.digest != usual.info.digest
        for split in usual.ids:
            assert np.array_equal(other.ids[split], usual.ids[split])
            assert np.array_equal(other.sources[split], usual.sources[split])


def test_arrays_can_be_resized_and_coloured_too(tmp_path):
    images, labels = blobs(30, side=140)
    np.savez(tmp_path / "data.npz", x_train=images, y_train=labels)
    assert chosen(tmp_path / "data.npz") == ("resize", (140, 140, 1))
    pixels = forms.prepare(tmp_path / "data.npz", size=7, colour=True).pictures("train")
    assert pixels.shape[1:] == (7, 7, 3) and np.array_equal(pixels[..., 0], pixels[..., 2])


def test_pictures_of_many_sizes_become_square(tmp_path):
    for number in range(12):
        forms.save(tmp_path, f"{number % 2}/{number}.png", forms.noise(1, (50 + number, 90)))
    assert chosen(tmp_path) == ("resize", (64, 64, 1))


def test_ink_keeps_its_colour_only_where_that_goes_with_the_class(tmp_path):
    rings = discs(tmp_path / "by-colour", side=100, outline=True)
    dataset = forms.prepare(rings)
    assert (dataset.info.preparation.method, dataset.info.shape) == ("handwriting", (28, 28, 3))
    strongest = dataset.pictures("train").mean(axis=(1, 2)).argmax(axis=1)
    assert np.array_equal(strongest, np.array([1, 2, 0])[dataset.labels["train"]])

    for number, path in enumerate(sorted(rings.rglob("*.png"))):
        forms.put(tmp_path / f"any-pen/{number % 2}/{number}.png", path.read_bytes())
    imported = forms.read(tmp_path / "any-pen")
    assert (imported.dataset.info.shape, imported.made_grey) == ((28, 28, 1), 24)


def test_small_and_large_scans_come_out_alike(mnist, tmp_path):
    digits, labels = mnist.pictures("test")[:100], mnist.labels["test"][:100] % 2
    images = {}
    for side in (32, 256):
        scans = [redraw.enlarge(255 - np.pad(digit, 2), side) for digit in digits]
        forms.as_pictures(
            tmp_path / str(side), "train", np.clip(scans, 0, 255).astype("u1"), labels
        )
        dataset = forms.prepare(tmp_path / str(side))
        assert (dataset.info.preparation.method, dataset.info.shape) == ("handwriting", (28, 28, 1))
        images[side] = dict(zip(dataset.sources["train"], dataset.images["train"], strict=True))
    shared = images[32].keys() & images[256].keys()
    assert (
        np.mean([np.corrcoef(images[32][name], images[256][name])[0, 1] for name in shared]) > 0.9
    )


def test_finished_digits_are_only_resized_and_scattered_ones_are_left(mnist, tmp_path):
    digits, labels = mnist.pictures("test")[:200], mnist.labels["test"][:200]
    np.savez(tmp_path / "centred.npz", x_train=digits, y_train=labels)
    halved = forms.prepare(tmp_path / "centred.npz", size=14)
    whole = forms.prepare(tmp_path / "centred.npz").pictures("test")
    means = whole.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4))
    assert np.abs(halved.pictures("test") - means).mean() < 3

    scattered = np.pad(digits, ((0, 0), (0, 30), (30, 0)))
    np.savez(tmp_path / "scattered.npz", x_train=scattered, y_train=labels)
    assert chosen(tmp_path / "scattered.npz") == ("resize", (58, 58, 1))
    assert chosen(tmp_path / "scattered.npz", prepare="handwriting") == ("handwriting", (28, 28, 1))


@pytest.mark.parametrize("sample_size", [100, 1])
def test_deep_pictures_share_one_white(tmp_path, monkeypatch, sample_size):
    """With a sample of one, the brightest picture is found only while preparing."""
    monkeypatch.setattr(prepare_source, "SAMPLE_SIZE", sample_size)
    images = forms.noise(40) // 8
    images[0] = 255
    forms.as_pictures(tmp_path / "8", "train", images, np.arange(40) % 2)
    deep = np.rint(images * (4095 / 255)).astype(np.uint16)
    forms.as_pictures(tmp_path / "12", "train", deep, np.arange(40) % 2)
    eight, twelve = (forms.prepare(tmp_path / bits).info for bits in ("8", "12"))
    assert (twelve.digest, twelve.preparation.white) == (eight.digest, 4095)


@pytest.mark.parametrize("suffix", [".heic", ".webp", ".avif", ".tif", ".gif", ".jpg"])
def test_each_kind_of_file_is_read_upright_and_in_colour(tmp_path, suffix):
    pillow_heif.register_heif_opener()
    upright = np.zeros((64, 48, 3), np.uint8)
    upright[:32, :, 0] = upright[32:, :, 2] = 200
    picture, exif = Image.fromarray(upright), Image.Exif()
    if suffix != ".gif":
        picture, exif[0x0112] = picture.transpose(Image.ROTATE_90), 6
    picture.save(tmp_path / f"x{suffix}", exif=exif.tobytes())
    assert pictures.is_picture(f"x{suffix.upper()}")
    pixels = pictures.decode(Picture(f"{tmp_path}/x{suffix}")).pixels
    assert np.abs(pixels - upright.astype(float)).mean() < 6


def test_a_picture_past_the_limit_is_refused_by_its_header(tmp_path):
    buffer = io.BytesIO()
    Image.new("L", (8, 8)).save(buffer, "JPEG")
    claim = buffer.getvalue().replace(
        b"\x08\0\x08\0\x08", b"\x08" + struct.pack(">2H", 12240, 16320)
    )
    forms.put(discs(tmp_path) / "red/huge.jpg", claim)
    with pytest.raises(Problem, match="red/huge.jpg is over the limit of 178 megapixels"):
        forms.prepare(tmp_path)


def test_too_many_pixels_names_a_size_that_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(prepare_source, "MAX_BYTES", 24 * 3 * 20 * 20)
    with pytest.raises(Problem, match="Set data.size to 20 or less"):
        forms.prepare(discs(tmp_path))
    assert chosen(tmp_path, size=20)[1] == (20, 20, 3)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("size", 0),
        ("size", 5000),
        ("size", "big"),
        ("size", [4, 4]),
        ("size", True),
        ("colour", "no"),
    ],
)
def test_a_bad_setting_says_what_to_write(key, value):
    with pytest.raises(Problem, match=f"data.{key} is .*Write auto"):
        params.parse({"data": {key: value}})


@pytest.fixture
def decoded(monkeypatch):
    """Record the name of each file that is decoded from now on."""
    names, decode = [], pictures.decode
    monkeypatch.setattr(parallel, "cores", lambda: 1)
    monkeypatch.setattr(
        pictures,
        "decode",
        lambda picture, *rest: names.append(picture.path) or decode(picture, *rest),
    )
    return names


def test_only_new_pictures_are_decoded(tmp_path, own_cache, decoded, monkeypatch):
    forms.prepare(discs(tmp_path, count=40))
    (new,) = forms.save(tmp_path, "red/new.png", [redraw.disc("red", 99)])
    (tmp_path / "green/0.png").rename(tmp_path / "red/moved.png")
    decoded.clear()
    from_cache = forms.prepare(tmp_path)
    assert set(decoded) == {str(new)}

    monkeypatch.setenv("DIGITLAB_CACHE_GB", "0")
    assert forms.prepare(tmp_path).info == from_cache.info
    assert len(set(decoded)) == 121


def test_a_picture_that_is_saved_while_it_is_read_is_not_cached(tmp_path, own_cache, monkeypatch):
    path, prepare_all = discs(tmp_path) / "red/0.png", sources.prepare_all
    original = path.read_bytes()

    def save_and_prepare(*arguments):
        path.write_bytes(forms.png(redraw.disc("green", 99)))
        return prepare_all(*arguments)

    with monkeypatch.context() as patch, pytest.raises(Problem, match="0.png was saved while"):
        patch.setattr(sources, "prepare_all", save_and_prepare)
        forms.prepare(tmp_path)
    path.write_bytes(original)
    digest = forms.prepare(tmp_path).info.digest
    monkeypatch.setenv("DIGITLAB_CACHE_GB", "0")
    assert forms.prepare(tmp_path).info.digest == digest


def test_the_cache_keeps_to_its_limit_and_can_be_deleted(tmp_path, own_cache, monkeypatch):
    monkeypatch.setenv("DIGITLAB_CACHE_GB", "0.001")
    digest = forms.prepare(discs(tmp_path, count=20), size=120).info.digest  # 2.6 MB
    assert sum(path.stat().st_size for path in own_cache.rglob("*") if path.is_file()) < 1.2e6

    (own_cache / "work/cache.db").write_bytes(b"damaged" * 1000)
    assert forms.prepare(tmp_path, size=120).info.digest == digest
    shutil.rmtree(own_cache / "work")
    assert forms.prepare(tmp_path, size=120).info.digest == digest


def test_many_processes_give_what_one_gives(tmp_path, monkeypatch):
    alone = forms.prepare(discs(tmp_path))
    pools, in_processes = [], parallel._map_in_processes
    monkeypatch.setattr(parallel, "TRIAL_SECONDS", 0)
    monkeypatch.setattr(parallel, "WORTHWHILE_SECONDS", 0)
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    monkeypatch.setattr(
        parallel, "_map_in_processes", lambda *a: pools.append(1) or in_processes(*a)
    )
    assert forms.prepare(tmp_path).info == alone.info
    assert pools
