import gzip
import io
import struct
import tracemalloc
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import params
from pipeline.data import sources
from pipeline.data.formats import idx
from pipeline.errors import Problem
from tests import forms
from tests.sandbox import REPOSITORY, blobs


def npz(folder, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return forms.prepare(folder / "data.npz")


def content(dataset, *splits):
    names = dataset.info.classes
    pairs = (zip(dataset.labels[s], dataset.images[s], strict=True) for s in splits)
    return sorted((names[label], bytes(image)) for pair in pairs for label, image in pair)


@pytest.mark.parametrize("write", forms.WRITERS)
@settings(max_examples=6)
@given(
    seed=st.integers(0, 999),
    height=st.integers(2, 9),
    width=st.integers(2, 9),
    classes=st.integers(2, 12),
)
def test_every_form_reads_back_with_one_digest(
    tmp_path_factory, write, seed, height, width, classes
):
    folder, random = tmp_path_factory.mktemp("form"), np.random.default_rng(seed)
    x, x_test = (random.integers(0, 256, (n * classes, height, width), np.uint8) for n in (4, 1))
    y, y_test = (random.permutation(len(images)) % classes for images in (x, x_test))
    expected = npz(
        tmp_path_factory.mktemp("npz"), x_train=x, y_train=y, x_test=x_test, y_test=y_test
    )
    assert content(expected, "train", "validation") == sorted(
        zip(map(str, y), map(bytes, x), strict=True)
    )
    write(folder, "train", x, y)
    write(folder, "test", x_test, y_test)
    found = forms.prepare(folder)
    assert (found.info.digest, found.info.shape) == (expected.info.digest, (height, width))
    for split in found.images:
        assert np.array_equal(found.images[split], expected.images[split])
        assert np.array_equal(found.labels[split], expected.labels[split])


def test_missing_splits_are_drawn_by_class(tmp_path):
    images, _ = blobs(1000)
    dataset = npz(tmp_path, x_train=images, y_train=np.repeat([2, 10, 7], [700, 200, 100]))
    assert dataset.info.classes == ["2", "7", "10"]
    for split in ("validation", "test"):
        assert np.bincount(dataset.labels[split]).tolist() == [70, 10, 20]
    assert len(set(content(dataset, "train", "validation", "test"))) == 1000


@pytest.mark.parametrize(
    "change",
    [
        lambda x, y: (x.reshape(len(x), -1), y[:, None]),
        lambda x, y: (x[..., None] / np.float32(255), np.eye(3)[y]),
        lambda x, y: (np.stack([x] * 3, axis=-1), y.astype(float)),
        lambda x, y: (np.asfortranarray(x.astype(np.int64)), y.astype(str)),
    ],
)
def test_arrays_as_keras_users_keep_them(tmp_path, change):
    x, y = blobs(30)
    expected = npz(tmp_path, x_train=x, y_train=y).info.digest
    x, y = change(x, y)
    assert npz(tmp_path, x_train=x, y_train=y).info.digest == expected


X, Y = blobs(30)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x_train": X, "y_train": Y * 0}, "one class only"),
        ({"x_train": X, "y_train": Y[:-1]}, "30 images but 29 labels"),
        ({"x_train": X, "y_train": Y.astype(object)}, "pickled objects are never loaded"),
        ({"images": X, "labels": Y}, "holds images, labels.*x_train and y_train"),
        (
            {"x_train": np.where(Y[:, None, None] == 2, 300, X.astype(int)), "y_train": Y},
            "image 3: pixel 1 is 300",
        ),
        ({"x_train": X, "y_train": np.where(Y == 1, np.nan, Y)}, "example 2: the label is missing"),
        ({"x_train": X, "y_train": Y, "x_test": X, "y_test": Y + 1}, "'3' is not in the training"),
        ({"x_train": X, "y_train": Y, "x_test": X[:, 1:], "y_test": Y}, "one size"),
        ({"x_train": X[:3], "y_train": Y[:3]}, "too few examples"),
    ],
)
def test_bad_arrays_are_refused_by_name(tmp_path, arrays, message):
    with pytest.raises(Problem, match=f"data.npz.*{message}"):
        npz(tmp_path, **arrays)


def test_a_claim_past_the_limit_is_refused_before_allocating(tmp_path):
    forms.as_idx(tmp_path / "idx", "train", X, Y)
    (tmp_path / "idx/train-images-idx3-ubyte.gz").write_bytes(
        struct.pack(">4I", 0x803, 2**31, 28, 28)
    )
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": (10**9, 28, 28)}
    )
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        for name in ("x_train.npy", "y_train.npy"):
            archive.writestr(name, header.getvalue())
    tracemalloc.start()
    for name in ("idx", "huge.npz"):
        with pytest.raises(Problem, match="limit is 5,000,000 images"):
            forms.prepare(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_off_idx_file_is_named(tmp_path, pack):
    forms.as_idx(tmp_path, "train", X, Y)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(pack(forms.idx(X))[:-100])
    with pytest.raises(Problem, match="train-images-idx3-ubyte.gz is cut off"):
        forms.prepare(tmp_path)


def test_two_data_sets_in_one_folder_are_ambiguous(tmp_path):
    forms.as_idx(tmp_path, "train", X, Y)
    forms.as_emnist(tmp_path, "train", X, Y)
    with pytest.raises(Problem, match="both look like the train images"):
        forms.prepare(tmp_path)


def test_emnist_takes_its_letters_from_the_mapping(tmp_path):
    forms.as_emnist(tmp_path, "train", X, Y)
    (tmp_path / "emnist-letters-mapping.txt").write_text("1 65 97\n2 66 98\n3 67 99\n")
    assert forms.prepare(tmp_path).info.classes == ["A", "B", "C"]


@pytest.mark.parametrize("kind", forms.CODES)
def test_idx_obeys_the_type_byte(tmp_path, kind):
    (tmp_path / "x").write_bytes(forms.idx(X // 2, kind))
    assert np.array_equal(idx.read_images(tmp_path / "x"), X // 2)


@settings(max_examples=600)
@given(
    edits=st.lists(st.tuples(st.integers(0, 23), st.integers(0, 255)), max_size=4),
    length=st.integers(0, 300),
    pack=st.sampled_from(["never", "before", "after"]),
)
def test_fuzzed_idx_is_read_whole_or_refused(tmp_path_factory, edits, length, pack):
    good = forms.idx(X[:3])
    raw = bytearray(gzip.compress(good, mtime=0) if pack == "before" else good)
    for position, value in edits:
        raw[position] = value
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(gzip.compress(raw[:length]) if pack == "after" else raw[:length])
    with suppress(Problem):
        assert idx.read_labels(path).ndim == 1
    with suppress(Problem):
        images = idx.read_images(path)
        assert (images.ndim, images.dtype) == (3, np.uint8)
        assert 0 < images.size <= X[:3].size + 8


def test_mnist_has_its_classic_splits(mnist):
    assert [split.count for split in mnist.info.splits.values()] == [55_000, 5_000, 10_000]
    assert mnist.info.handwriting


def test_fashion_mnist_from_debian(tmp_path, monkeypatch):
    mirror = Path("/usr/share/datasets/fashion-mnist")
    if not mirror.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    monkeypatch.setenv("DIGITLAB_MIRROR", str(mirror))
    monkeypatch.setenv("DIGITLAB_CACHE", str(tmp_path))
    about = sources.prepare(params.Data(source="datasets/fashion-mnist.yaml"), REPOSITORY).info
    assert (about.classes[9], about.handwriting, about.splits["train"].count) == (
        "Ankle boot",
        False,
        55_000,
    )
