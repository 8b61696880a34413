import csv
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.data.formats import columns, rows, tables
from pipeline.errors import Problem
from tests.helpers import forms
from tests.helpers.sandbox import blobs

X, Y = blobs(40, side=6)
X[:, 0, 0] = X[:, -1, -1] = 0  # as in MNIST
TABLE = forms.frame(X, Y)
CLEAN = TABLE.to_csv(index=False)
BARE = TABLE.to_csv(index=False, header=False)
LISTS = pd.DataFrame({"digit": Y, "pixels": X.reshape(40, -1).tolist()})
LABEL_LAST = TABLE[[*TABLE.columns[1:], "label"]].rename(columns={"label": "class"})


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    with tables.open_frames(tmp_path / "t.csv") as table:
        layout = columns.find(table, label_name=None)
        tables.require_labels(table, layout, None)
        return rows.read(table, layout, "t.csv", tmp_path)


def with_cell(line, column, value, text=CLEAN):
    cells = [row.split(",") for row in text.splitlines()]
    cells[line - 1][column] = value
    return "\n".join(map(",".join, cells))


WILD = {
    "clean": CLEAN,
    "no header": BARE,
    "class last, quoted": LABEL_LAST.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "index": TABLE.to_csv(),
    "index, read and saved again": TABLE.reset_index(names="Unnamed: 0").to_csv(),
    "index, no header": TABLE.to_csv(header=False),
    "numbered columns": pd.DataFrame(TABLE.to_numpy()).to_csv(index=False),
    "numbered columns and index": pd.DataFrame(TABLE.to_numpy()).to_csv(),
    "numbered pixels": forms.frame(X, Y, "{n}").to_csv(index=False),
    "columns sorted as text": TABLE.sort_index(axis=1).to_csv(index=False),
    "floats": forms.frame(X / 255, Y.astype(float)).to_csv(index=False, float_format="%.4f"),
    "savetxt": TABLE.astype(float).to_csv(index=False, header=False, float_format="%.18e"),
    "decimal commas": forms.frame(X / 255, Y).to_csv(index=False, sep=";", decimal=","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", "),
    "BOM and CRLF": "\ufeff" + BARE.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "," * 36 + "\n  \n",
    "title": "My digits, March\n\n" + CLEAN,
    "padded title": "My digits" + "," * 36 + "\n" + CLEAN,
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "a list in one cell": LISTS.to_csv(index=False),
    "a list in one cell, no header": LISTS.to_csv(index=False, header=False, sep=";"),
    "a column of file names": TABLE.assign(file="scan.png").to_csv(index=False),
    "a column of notes": TABLE.assign(writer="Ann, left hand").to_csv(index=False),
}


@pytest.mark.parametrize("name", WILD)
def test_a_table_as_people_save_it(tmp_path, name):
    table = read(tmp_path, WILD[name])
    assert np.array_equal(table.images, X)
    assert np.array_equal(table.labels.astype(float), Y)


REFUSED = [
    (with_cell(5, 3, ""), "line 5: pixel 3 is missing"),
    (with_cell(5, 3, "n/a"), "line 5: pixel 3 is missing or not a number"),
    ("Title\n\n" + with_cell(5, 3, "256"), "line 7: pixel 3 is 256"),
    (with_cell(1, 3, "-1", BARE), "line 1: pixel 3 is -1"),
    (with_cell(9, 0, ""), "line 9: the label is missing"),
    (with_cell(9, 4, "1,2"), "line 9: this row has more cells"),
    (with_cell(1, 4, "1,2", BARE), "line 1: this row has more cells"),
    (with_cell(6, 3, "7", WILD["floats"]), "line 6: .* out of the others' range"),
    (CLEAN[:-40], "line 41: pixel .* cut off"),
    ("1,0,0\n" + BARE, "line 1: pixel 3 is missing"),
    (TABLE.assign(target=1).to_csv(index=False), "ambiguous.*'label' or 'target'"),
    (LABEL_LAST.to_csv(index=False, header=False), "ambiguous"),
    (pd.concat([LABEL_LAST] * 20).sort_values("class").to_csv(index=False, header=False), "last"),
    (TABLE.iloc[:, :-3].to_csv(index=False), "33 pixels in a row do not make a square"),
    (CLEAN.splitlines()[0], "holds no images"),
    (LISTS.to_csv(index=False).replace("0]", "0, 0]", 1), "line 3: this is not a list of 37"),
    ("", "is empty"),
    (CLEAN.encode("utf-16"), "Save it as CSV UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_faulty_table_is_refused_by_file_and_line(tmp_path, text, message):
    with pytest.raises(Problem, match=f"t.csv.*{message}"):
        read(tmp_path, text)


def test_chunks_share_one_scale_and_one_line_count(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_PIXELS", 200)
    images = X.copy()
    images[:20] //= 200  # These rows hold only 0 and 1, in a file that runs to 255.
    assert np.array_equal(read(tmp_path, forms.frame(images, Y).to_csv(index=False)).images, images)
    with pytest.raises(Problem, match="line 33:"):
        read(tmp_path, with_cell(33, 2, "999"))


def test_any_word_can_be_a_class(tmp_path):
    names = np.array(["NA", "None", "Schuh, größer"])
    assert set(read(tmp_path, forms.frame(X, names[Y]).to_csv(index=False)).labels) == set(names)


@pytest.mark.parametrize("label", ["NaN", "n/a", "#DIV/0!", "about 0"])
def test_a_stray_word_among_numbers_is_no_class(tmp_path, label):
    (tmp_path / "t.csv").write_text(with_cell(4, 0, label))
    with pytest.raises(Problem, match="t.csv:4 is missing or mistyped"):
        forms.prepare(tmp_path / "t.csv")


@pytest.mark.parametrize("label", ["2.0", "02", "2.00E+00", "\uff12"])
def test_a_number_is_one_class_however_it_is_spelt(tmp_path, label):
    (tmp_path / "t.csv").write_text(with_cell(4, 0, label))
    assert forms.prepare(tmp_path / "t.csv").info.classes == ["0", "1", "2"]


def test_kaggle_leaves_its_test_file_unlabelled(tmp_path):
    forms.put(tmp_path / "kaggle/train.csv", CLEAN.encode())
    forms.put(tmp_path / "kaggle/test.csv", TABLE.iloc[:, 1:].to_csv(index=False).encode())
    forms.put(tmp_path / "kaggle/sample_submission.csv", b"ImageId,Label\n1,0\n")
    alone = forms.prepare(tmp_path / "kaggle/train.csv").info
    assert forms.prepare(tmp_path / "kaggle").info.digest == alone.digest
    with pytest.raises(Problem, match="test.csv has no label column"):
        forms.prepare(tmp_path / "kaggle/test.csv")


def test_a_cut_off_parquet_file_is_named(tmp_path):
    (tmp_path / "t.parquet").write_bytes(TABLE.to_parquet()[:-50])
    with pytest.raises(Problem, match="t.parquet is cut off"):
        forms.prepare(tmp_path / "t.parquet")


WORDS = np.array(["cat", "dog", "big bird"], object)[Y]


def with_labels(tmp_path, labels, **settings):
    forms.frame(X, labels).to_csv(tmp_path / "t.csv", index=False)
    return forms.prepare(tmp_path / "t.csv", **settings).info.classes


@pytest.mark.parametrize("slip", ["CAT", "cat.", "Big_Bird", "ｃａｔ"])
def test_two_spellings_of_a_word_are_refused_by_row(tmp_path, slip):
    with pytest.raises(Problem, match=rf"several ways: .*'{slip}' \(first at t.csv:12\)"):
        with_labels(tmp_path, np.where(np.arange(40) == 10, slip, WORDS))


@pytest.mark.parametrize("slip", ["#N/A", "#REF!", "nan", "?", "NULL"])
def test_a_placeholder_among_words_is_no_class(tmp_path, slip):
    with pytest.raises(Problem, match="t.csv:12 is missing or mistyped"):
        with_labels(tmp_path, np.where(np.arange(40) == 10, slip, WORDS))


@pytest.mark.parametrize(
    "classes", [["-1", "0", "1"], ["A", "a", "b"], ["1", "1,000", "4e00"], ["AB+", "AB-", "None"]]
)
def test_labels_that_look_alike_can_be_classes(tmp_path, classes):
    assert with_labels(tmp_path, np.array(classes)[Y]) == classes


def test_data_label_chooses_the_column(tmp_path):
    TABLE.assign(target=WORDS).to_csv(tmp_path / "t.csv", index=False)
    assert forms.prepare(tmp_path / "t.csv", label="Target").info.classes[0] == "big bird"
    assert forms.prepare(tmp_path / "t.csv", label="label").info.classes[0] == "0"
    with pytest.raises(Problem, match="'label' or 'target'. Name it in data.label"):
        forms.prepare(tmp_path / "t.csv")
    with pytest.raises(Problem, match="data.label is 'kind'.*'label', 'target'"):
        forms.prepare(tmp_path / "t.csv", label="kind")


def test_a_column_can_name_each_rows_split(tmp_path):
    """The table is like FER2013, whose pixels are in one cell, separated by spaces."""
    usage = ["Training"] * 30 + ["PublicTest"] * 10
    pixels = [" ".join(map(str, image.ravel())) for image in X]
    table = pd.DataFrame({"emotion": Y, "pixels": pixels, "Usage": usage})
    table.to_csv(tmp_path / "t.csv", index=False)
    dataset = forms.prepare(tmp_path / "t.csv")
    assert sorted(dataset.sources["test"]) == [b"t.csv:%d" % line for line in range(32, 42)]
    table.loc[30, "Usage"] = "later"
    table.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(Problem, match="line 32: 'later' names no split"):
        forms.prepare(tmp_path / "t.csv")


def test_all_splits_share_one_scale(tmp_path):
    sixteenths = np.rint(X / 255 * 16).astype(np.uint8)
    sixteenths[30:] //= 2  # The test split happens to be dim.
    for folder, images in (("small", sixteenths), ("full", np.rint(sixteenths * (255 / 16)))):
        (tmp_path / folder).mkdir()
        forms.as_csv(tmp_path / folder, "train", images[:30], Y[:30])
        forms.as_csv(tmp_path / folder, "test", images[30:], Y[30:])
    small, full = (forms.prepare(tmp_path / folder).info for folder in ("small", "full"))
    assert (small.digest, small.preparation.white) == (full.digest, 16)


def test_hugging_face_names_its_classes_and_may_hide_test_labels(tmp_path):
    features = {"image": {"_type": "Image"}, "label": {"names": ["zero", "one", "two"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    cells = [{"bytes": forms.png(image), "path": None} for image in X]
    for split, labels in (("train", Y), ("test", -np.ones_like(Y))):
        table = pa.table({"image": cells, "label": labels}, metadata=metadata)
        pq.write_table(table, tmp_path / f"{split}-00000-of-00001.parquet")
    imported = forms.read(tmp_path)
    assert imported.dataset.info.classes == ["zero", "one", "two"]
    assert list(imported.skipped.values()) == [["test-00000-of-00001.parquet"]]
    row = int(imported.dataset.source("test", 0).partition("[")[2].removesuffix("]"))
    assert np.array_equal(X[row], imported.dataset.pictures("test")[0])


def test_shards_are_all_needed_and_versions_are_not_shards(tmp_path):
    forms.as_hub_parquet(tmp_path / "hub", "train", X, Y)
    next((tmp_path / "hub/data").iterdir()).unlink()
    with pytest.raises(Problem, match="one of 2 shards, but there are 1"):
        forms.prepare(tmp_path / "hub")
    for version in (1, 2):
        forms.put(tmp_path / f"csv/train_v{version}.csv", CLEAN.encode())
    with pytest.raises(Problem, match="train_v1.csv and train_v2.csv both look like"):
        forms.prepare(tmp_path / "csv")


def test_a_number_before_a_splits_name_makes_no_shard(tmp_path):
    forms.as_csv(tmp_path, "train", X[:30], Y[:30])
    forms.as_csv(tmp_path, "test", X[30:], Y[30:])
    for split in ("train", "test"):
        (tmp_path / f"mnist_{split}.csv").rename(tmp_path / f"2024-{split}.csv")
    assert forms.prepare(tmp_path).info.splits["test"].count == 10
