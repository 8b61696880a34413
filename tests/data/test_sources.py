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
from pipeline.cache import cache_folder
from pipeline.data import manifest, sources
from pipeline.data.formats import idx
from pipeline.errors import Problem
from tests.helpers import forms
from tests.helpers.forms import content
from tests.helpers.sandbox import REPOSITORY, Project, blobs


def npz(folder, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return forms.prepare(folder / "data.npz")


@pytest.mark.parametrize(
    ("write", "channels"),
    [(write, ()) for write in forms.WRITERS] + [(write, (3,)) for write in forms.COLOUR_WRITERS],
)
@settings(max_examples=5)
@given(
    seed=st.integers(0, 999),
    height=st.integers(2, 9),
    width=st.integers(2, 9),
    classes=st.integers(2, 12),
)
def test_every_form_reads_back_with_one_digest(
    tmp_path_factory, write, channels, seed, height, width, classes
):
    folder, random = tmp_path_factory.mktemp("form"), np.random.default_rng(seed)
    shape = (height, width, *channels)
    x, x_test = (random.integers(0, 256, (n * classes, *shape), np.uint8) for n in (4, 1))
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
    assert (found.info.digest, found.pictures("test")[0].shape) == (expected.info.digest, shape)
    for split in found.images:
        assert np.array_equal(found.images[split], expected.images[split])
        assert np.array_equal(found.labels[split], expected.labels[split])
        assert np.array_equal(found.ids[split], expected.ids[split])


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
        ({"a": X, "b": Y}, "holds a, b.*x_train and y_train"),
        ({"x_train": X, "y_train": Y, "x_test": X}, "has no test labels"),
        ({"x_train": X, "y_train": Y, "x_train_2": X, "y_train_2": Y}, "x_train or with x_train_2"),
        ({"x_train": X, "y_train": Y, "x_test": X, "y_test": Y}, "none is left to train on"),
        ({"x_train": np.stack([X] * 4, axis=-1), "y_train": Y}, "1 or 3 channels"),
        ({"x_train": np.tile(X.reshape(30, -1), 3), "y_train": Y}, "could be 8x8 colour"),
        ({"x_train": X, "y_train": np.ones((30, 3))}, "not one-hot"),
        (
            {"x_train": np.where(Y[:, None, None] == 2, 300, X.astype(int)), "y_train": Y},
            r"image \[2\]: pixel 1 is 300",
        ),
        ({"x_train": X, "y_train": np.where(Y == 1, np.nan, Y)}, r"x_train\[1\] is missing"),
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
    assert mnist.info.digest.startswith("0311169e468772044ac5")  # as in format 1
    assert (mnist.info.preparation.method, mnist.info.shape) == ("handwriting", (28, 28, 1))


def test_mnist_examples_have_their_published_numbers(mnist):
    listed = manifest.load(REPOSITORY / "datasets" / "mnist.yaml")
    for split, file in (("test", "test"), ("validation", "train"), ("train", "train")):
        published = idx.read_images(cache_folder(REPOSITORY) / listed.splits[file].images.sha256)
        names = [mnist.source(split, example) for example in range(100)]
        numbers = [int(name.removeprefix(f"{file}[").removesuffix("]")) for name in names]
        assert np.array_equal(published[numbers], mnist.pictures(split)[:100])


def test_fashion_mnist_from_debian(tmp_path, monkeypatch):
    mirror = Path("/usr/share/datasets/fashion-mnist")
    if not mirror.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    monkeypatch.setenv("DIGITLAB_MIRROR", str(mirror))
    monkeypatch.setenv("DIGITLAB_CACHE", str(tmp_path))
    about = sources.prepare(params.Data(source="datasets/fashion-mnist.yaml"), REPOSITORY).info
    assert (about.classes[9], about.preparation.method, about.splits["train"].count) == (
        "Ankle boot",
        "resize",
        55_000,
    )


def test_kuzushiji_takes_its_characters_from_the_class_map(tmp_path):
    forms.as_kuzushiji(tmp_path, "train", X, Y)
    rows = "index,codepoint,char\n0,U+3042,あ\n1,U+3044,い\n2,U+3046,う\n"
    (tmp_path / "k49_classmap.csv").write_text(rows)
    imported = forms.read(tmp_path)
    assert (imported.dataset.info.classes, imported.skipped) == (["あ", "い", "う"], {})


def test_medmnist_names_its_arrays_differently(tmp_path):
    splits = {"train": slice(18), "val": slice(18, 24), "test": slice(24, 30)}
    arrays = {f"{name}_images": X[rows] for name, rows in splits.items()}
    arrays |= {f"{name}_labels": Y[rows, None] for name, rows in splits.items()}
    dataset = npz(tmp_path, **arrays)
    assert [split.count for split in dataset.info.splits.values()] == [18, 6, 6]
    assert dataset.source("validation", 0).startswith("val_images[")


@pytest.mark.parametrize(
    ("name", "start", "message"),
    [
        ("train.h5", b"", "train.h5 is HDF5. Load it with h5py"),
        ("train_32x32.mat", b"", "is MATLAB data"),
        ("data_batch_1", b"", "is a Python pickle"),
        ("labels.xlsx", b"", "is a spreadsheet. Save it as CSV"),
        ("0001.dcm", b"", "is DICOM"),
        ("data.7z", b"", "Unpack it"),
        ("notes.txt", b"", "is not data that digitlab reads"),
        ("train.csv", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("data.npz", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("train.parquet", b"\n<!DOCTYPE html>", "is a web page"),
    ],
)
def test_what_we_do_not_read_is_named_for_what_it_is(tmp_path, name, start, message):
    forms.put(tmp_path / "source" / name, start + b"content")
    for source in (tmp_path / "source", tmp_path / "source" / name):
        with pytest.raises(Problem, match=message):
            forms.prepare(source)


def test_an_absent_source_says_where_it_may_be(tmp_path):
    (tmp_path / "photos.dvc").write_text("outs: []")
    with pytest.raises(Problem, match="dvc pull"):
        forms.prepare(tmp_path / "photos")
    with pytest.raises(Problem, match="is an address. Download it"):
        sources.prepare(params.Data(source="https://example.org/data.zip"), tmp_path)


@pytest.mark.parametrize("source", ["../blobs.npz", "ignored.npz"])
def test_a_source_that_a_temporary_experiment_lacks_gets_a_path_that_works(tmp_path, source):
    project = Project.small(tmp_path / "project")
    (project.root / "blobs.npz").rename(project.root / source)
    project.append(".gitignore", "/ignored.npz\n")
    project.set(data__source=source)
    project.commit()

    assert ("absolute path" in project.repro("download").stderr) == source.startswith("..")
    # Without --force, DVC fails on the missing dependency before the stage starts.
    error = project.run("dvc", "exp", "run", "--temp", "--force", "download", status=255).stderr
    assert f"{source} is not in the temporary copy" in error
    path = error.partition("absolute path: ")[2].splitlines()[0]
    assert Path(path) == (project.root / source).resolve()

    project.set(data__source=path)
    assert "Ran experiment" in project.run("dvc", "exp", "run", "--temp", "download").stdout


def test_two_forms_in_one_folder_are_both_named(tmp_path):
    forms.as_csv(tmp_path, "train", X, Y)
    forms.save(tmp_path, "plots/{}.png", X[:3])
    assert forms.read(tmp_path).skipped == {
        "not part of the data": ["plots/0.png", "plots/1.png", "plots/2.png"]
    }
    forms.save(tmp_path, "samples/{}.png", X[:3])
    with pytest.raises(Problem, match="rows of mnist_train.csv, or as the pictures in plots, samp"):
        forms.prepare(tmp_path)
