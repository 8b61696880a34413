import csv

import numpy as np
import pandas as pd
import pytest

from pipeline.data.formats import delimited, tables
from pipeline.errors import Problem
from tests import forms
from tests.sandbox import blobs

X, Y = blobs(40, side=6)
X[:, 0, 0] = X[:, -1, -1] = 0  # as in MNIST
TABLE = forms.frame(X, Y)
CLEAN = TABLE.to_csv(index=False)
BARE = TABLE.to_csv(index=False, header=False)
LABEL_LAST = TABLE[[*TABLE.columns[1:], "label"]].rename(columns={"label": "class"})


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return tables.read(tmp_path / "t.csv")


def with_cell(line, column, value, text=CLEAN):
    rows = [row.split(",") for row in text.splitlines()]
    rows[line - 1][column] = value
    return "\n".join(map(",".join, rows))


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
    ("", "is empty"),
    (CLEAN.encode("utf-16"), "Save it as CSV UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_faulty_table_is_refused_by_file_and_line(tmp_path, text, message):
    with pytest.raises(Problem, match=f"t.csv.*{message}"):
        read(tmp_path, text)


def test_chunks_share_one_scale_and_one_line_count(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_PIXELS", 200)
    images = X.copy()
    images[:20] //= 200  # only 0 and 1, in a file that runs to 255
    assert np.array_equal(read(tmp_path, forms.frame(images, Y).to_csv(index=False)).images, images)
    with pytest.raises(Problem, match="line 33:"):
        read(tmp_path, with_cell(33, 2, "999"))


def test_any_word_can_be_a_class(tmp_path):
    names = np.array(["NA", "None", "Schuh, größer"])
    assert set(read(tmp_path, forms.frame(X, names[Y]).to_csv(index=False)).labels) == set(names)


@pytest.mark.parametrize("label", ["NaN", "n/a", "#DIV/0!", "about 0"])
def test_a_stray_word_among_numbers_is_no_class(tmp_path, label):
    (tmp_path / "t.csv").write_text(with_cell(4, 0, label))
    with pytest.raises(Problem, match="t.csv, example 3: the label is missing or mistyped"):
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
        tables.read(tmp_path / "t.parquet")
