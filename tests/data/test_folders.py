"""Test which folders are splits and which are classes, and the tables that label pictures."""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.data.formats import folder_layout
from pipeline.errors import Problem
from tests.helpers import forms

CATS, DOGS = forms.noise(16, seed=1), forms.noise(16, seed=2)


def write(folder, train, test=None):
    """Write pictures by patterns that have {name} for the class and {{}} for the number."""
    for name, images in (("cat", CATS), ("dog", DOGS)):
        forms.save(folder, train.format(name=name), images[:12] if test else images)
        if test:
            forms.save(folder, test.format(name=name), images[12:])
    return folder


@pytest.fixture(scope="module")
def split_digest(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("x"), "train/{name}/{{}}.png", "test/{name}/{{}}.png")
    dataset = forms.prepare(folder)
    expected = [("cat", bytes(x)) for x in CATS[12:]] + [("dog", bytes(x)) for x in DOGS[12:]]
    assert forms.content(dataset, "test") == sorted(expected)
    return dataset.info.digest


@pytest.fixture(scope="module")
def flat_digest(tmp_path_factory):
    return forms.prepare(write(tmp_path_factory.mktemp("x"), "{name}/{{}}.png")).info.digest


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("{name}/train/{{}}.png", "{name}/test/{{}}.png"),
        ("trainset/{name}/{{}}.png", "testset/{name}/{{}}.png"),
        ("Training Images/{name}/{{}}.PNG", "TestImages/{name}/{{}}.png"),
        ("seg_train/seg_train/{name}/{{}}.png", "seg_test/seg_test/{name}/{{}}.png"),
        ("pets/v2/train/{name}/2023/{{}}.png", "pets/v2/test/{name}/{{}}.png"),
        ("train/{name}.{{}}.png", "test1/{name}_{{}}.png"),
        ("train/train/{name} ({{}}).png", "test/test/{name}{{}}.png"),
        ("train/{name}/{{}}.png", "test/{name}-{{}}.png"),
    ],
)
def test_layouts_with_splits(tmp_path, split_digest, train, test):
    info = forms.prepare(write(tmp_path, train, test)).info
    assert (info.digest, info.classes) == (split_digest, ["cat", "dog"])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("{name}/2023/{{}}.png", "{name}/2024/june/{{}}.png"),
        ("{name}/{{}}.png", "{name}/more/{{}}.png"),
        ("images/{name}/{{}}.png", "images/{name}/b{{}}.png"),
        ("{name}.{{}}.png", "{name}.9{{}}.png"),
        ("images/{name}_{{}}.png", "images/{name}_9{{}}.png"),
        ("test/{name}/{{}}.png", "test/{name}/b{{}}.png"),
    ],
)
def test_layouts_without_splits(tmp_path, flat_digest, first, second):
    info = forms.prepare(write(tmp_path, first, second)).info
    assert (info.digest, info.classes) == (flat_digest, ["cat", "dog"])


@pytest.mark.parametrize(
    "classes",
    [
        ["bus", "car", "train"],
        ["1", "1,000", "4e00", "4e01"],
        ["01", "1", "1.0"],
        ["Cat", "cat", "nan"],
        ["steam_train", "test_tube"],
        ["=1+1", "a,b", 'é "x"'],
    ],
)
@pytest.mark.parametrize("above", ["", "train/"])
def test_a_folders_name_is_its_class_exactly(tmp_path, classes, above):
    for number, name in enumerate(classes):
        forms.save(tmp_path, f"{above}{name}/{{}}.png", forms.noise(4, seed=number))
    dataset = forms.prepare(tmp_path)
    assert sorted(dataset.info.classes) == sorted(classes)
    for example, label in enumerate(dataset.labels["test"]):
        source = dataset.source("test", example)
        assert (tmp_path / source).parent.name == dataset.info.classes[label]
        assert not source.startswith("=")


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["bus/2023", "train/2023", "train/2024"], "train could be the training split, or a class"),
        (["train/cat", "train/dog", "test_v2/cat"], "or a class beside test_v2"),
        (["train", "test"], "could be classes, or splits"),
        (["val/cat", "val/dog", "test/cat"], "there must be a train folder"),
        (["cat/train", "cat/test", "dog"], "test in cat/test could be a split, or a part of its"),
        (["2023/train/cat", "2023/test/cat", "2024/train/dog"], "2023, 2024, or cat, dog"),
        (["train/a", "train/b", "val/a", "valid/b"], "val and valid both look like"),
        (["cat"], "has one class only, cat"),
        (["."], "has no labels"),
    ],
)
def test_two_readings_are_refused(tmp_path, folders, message):
    for number, folder in enumerate(folders):
        forms.save(tmp_path, f"{folder}/IMG_{{}}.png", forms.noise(4, seed=number))
    with pytest.raises(Problem, match=message):
        forms.prepare(tmp_path)


NAMES = st.sampled_from(["train", "test", "val", "cat", "dog", "2023", "seg_train", "seg_test"])


@given(st.lists(st.lists(NAMES, max_size=3), min_size=1, max_size=6, unique_by=tuple))
def test_any_layout_is_placed_or_refused(folders):
    names = ["/".join([*folder, "x.png"]) for folder in folders]
    try:
        places = folder_layout.find("here", names)
    except Problem:
        return
    for folder in folders:
        place = places["/".join(folder)]
        assert place.label is None or place.label in folder
        assert place.split != "test" or {"test", "seg_test"} & set(folder)


def test_what_is_skipped_is_said(tmp_path, flat_digest):
    write(tmp_path, "train/{name}/{{}}.png")
    for pattern in ("test/{}.png", "samples/{}.png", "train/cover{}.png"):
        forms.save(tmp_path, pattern, forms.noise(1))
    forms.put(tmp_path / "train/cat/scan.dcm", b"")
    forms.put(tmp_path / "classes.csv", b"id,name\n0,cat\n1,dog\n")
    imported = forms.read(tmp_path)
    assert imported.dataset.info.digest == flat_digest
    assert imported.skipped == {
        "not part of the data": ["classes.csv", "train/cat/scan.dcm"],
        "in no split's folder": ["samples/0.png"],
        "in no class folder": ["train/cover0.png"],
        "no labels, so the test split is drawn from train": ["test/0.png"],
    }


def test_names_that_may_not_hold_labels(tmp_path):
    forms.save(tmp_path / "cameras", "IMG_{}.png", CATS)
    forms.save(tmp_path / "cameras", "DSC_{}.png", DOGS)
    with pytest.raises(Problem, match="has no labels"):
        forms.prepare(tmp_path / "cameras")

    for writer in range(4):
        forms.save(tmp_path / "writers", f"{writer}_{{}}.png", forms.noise(10, seed=writer))
    with pytest.raises(Problem, match="the first number or the last"):
        forms.prepare(tmp_path / "writers")

    forms.save(write(tmp_path / "pets", "{name}.{{}}.png"), "cover.png", CATS[:1])
    with pytest.raises(Problem, match="cover.png cannot be read as LABEL.NUMBER"):
        forms.prepare(tmp_path / "pets")


def test_every_unreadable_file_is_named_at_once(tmp_path):
    write(tmp_path, "train/{name}/{{}}.png", "test/{name}/{{}}.png")
    (tmp_path / "train/cat/0.png").write_bytes(forms.png(CATS[0])[:60])
    (tmp_path / "train/dog/1.png").write_bytes(b"")
    (tmp_path / "test/dog/2.png").write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(Problem, match="3 pictures cannot be used") as error:
        forms.prepare(tmp_path)
    for line in ("train/cat/0.png cannot", "train/dog/1.png cannot", "test/dog/2.png is a Git LFS"):
        assert line in str(error.value)


def test_links_are_followed_unless_they_loop(tmp_path, flat_digest):
    write(tmp_path / "elsewhere", "{name}/{{}}.png")
    (tmp_path / "data").mkdir()
    for name in ("cat", "dog"):
        (tmp_path / "data" / name).symlink_to(f"../elsewhere/{name}")
    assert forms.prepare(tmp_path / "data").info.digest == flat_digest
    (tmp_path / "elsewhere/cat/back").symlink_to("../../data")
    with pytest.raises(Problem, match="back is a link to a folder above it"):
        forms.prepare(tmp_path / "data")


@pytest.mark.parametrize("pattern", ["{name}/LATIN{{}}.png", "LATIN{name}/{{}}.png"])
def test_a_latin_1_name_is_refused(tmp_path, pattern):
    write(tmp_path, pattern.replace("LATIN", os.fsdecode("café".encode("latin-1"))))
    with pytest.raises(Problem, match=r"caf\\xe9.* is not UTF-8 text. Rename it"):
        forms.prepare(tmp_path)


FILES = [f"{number}.png" for number in range(32)]
LISTING = pd.DataFrame({"filename": FILES, "label": ["cat"] * 16 + ["dog"] * 16})


def listed(folder, text, **settings):
    forms.save(folder, "images/{}.png", np.concatenate([CATS, DOGS]))
    (folder / "labels.csv").write_text(text)
    return forms.read(folder, **settings)


def with_paths(prefix):
    return LISTING.assign(filename=prefix + LISTING["filename"]).to_csv(index=False)


LISTINGS = {
    "plain": LISTING.to_csv(index=False),
    "index, label first": LISTING[["label", "filename"]].to_csv(),
    "no header": LISTING.to_csv(index=False, header=False),
    "semicolons and a title": "Pets; March\n\n" + LISTING.to_csv(index=False, sep=";"),
    "other names": LISTING.set_axis(["Photo", "Animal"], axis=1).to_csv(index=False),
    "more columns": LISTING.assign(width=6, by="Ann", crop="[0, 0, 5, 5]").to_csv(index=False),
    "paths": with_paths("./images/"),
    "paths on Windows": with_paths("C:\\Users\\ann\\pets\\images\\"),
    "no endings": LISTING.to_csv(index=False).replace(".png", ""),
    "one-hot": pd.get_dummies(LISTING, "", "", columns=["label"]).to_csv(index=False),
    "one-hot and notes": pd.get_dummies(
        LISTING.assign(by="Ann"), "", "", columns=["label"]
    ).to_csv(),
}


@pytest.mark.parametrize("name", LISTINGS)
def test_a_table_of_file_names(tmp_path, flat_digest, name):
    imported = listed(tmp_path, LISTINGS[name])
    info = imported.dataset.info
    assert (info.digest, info.classes, imported.skipped) == (flat_digest, ["cat", "dog"], {})
    assert (tmp_path / imported.dataset.source("test", 0)).is_file()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LISTINGS["plain"] + "77.png,cat\n78.png,dog\n", "(?s)csv:34: 77.png is not.*35: 78.png"),
        (LISTINGS["one-hot"].replace("True,False", "True,True", 1), "line 2: .* exactly one 1"),
        (LISTING.set_axis(["file", "a"], axis=1).assign(b="x").to_csv(), "'a' or 'b'.*data.label"),
        (LISTING.assign(xmin=1, ymin=1).to_csv(), "object detection"),
        (LISTING[["filename"]].to_csv(index=False), "no label column"),
    ],
)
def test_a_faulty_table_of_file_names(tmp_path, text, message):
    with pytest.raises(Problem, match=message):
        listed(tmp_path, text)


def test_a_table_gives_splits_and_need_not_list_everything(tmp_path, split_digest):
    table = LISTING.assign(split=(["train"] * 12 + ["test"] * 4) * 2)
    forms.save(tmp_path, "images/extra{}.png", forms.noise(1))
    imported = listed(tmp_path, table.to_csv(index=False))
    assert imported.dataset.info.digest == split_digest
    assert imported.skipped == {"in no table of labels": ["images/extra0.png"]}
    with pytest.raises(Problem, match="Set data.source to the folder"):
        forms.prepare(tmp_path / "labels.csv")


@pytest.mark.parametrize("folders", [("train", "test"), ("all/seg_train", "all/seg_test")])
def test_one_table_for_pictures_in_split_folders(tmp_path, folders):
    images = forms.noise(40)
    forms.save(tmp_path, folders[0] + "/a{}.png", images[:30])
    forms.save(tmp_path, folders[1] + "/b{}.png", images[30:])
    names = [f"a{n}.png" for n in range(30)] + [f"b{n}.png" for n in range(10)]
    table = pd.DataFrame({"filename": names, "label": ["cat", "dog"] * 20})
    table.to_csv(tmp_path / "labels.csv", index=False)
    tested = {name.decode() for name in forms.prepare(tmp_path).sources["test"]}
    assert tested == {f"{folders[1]}/{name}" for name in names[30:]}


def test_class_folders_and_a_table_must_agree(tmp_path, flat_digest):
    write(tmp_path, "{name}/{name}{{}}.png")
    names = [f"{name}{number}.png" for name in ("cat", "dog") for number in range(16)]
    LISTING.assign(filename=names).to_csv(tmp_path / "labels.csv", index=False)
    assert forms.prepare(tmp_path).info.digest == flat_digest

    (tmp_path / "cat/cat3.png").rename(tmp_path / "dog/cat3.png")
    with pytest.raises(
        Problem, match="folders' names, or come from labels.csv.*dog/cat3.png as cat"
    ):
        forms.prepare(tmp_path)
    assert forms.prepare(tmp_path, label="label").info.digest == flat_digest
