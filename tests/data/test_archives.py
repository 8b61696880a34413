import io
import shutil
import tarfile
import zipfile

import pytest

from pipeline.errors import Problem
from tests.helpers import forms
from tests.helpers.sandbox import blobs

X, Y = blobs(30)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("write", [forms.as_pictures, forms.as_listing, forms.as_npy, forms.as_idx])
def test_an_archive_reads_as_its_folder(tmp_path, kind, write):
    (tmp_path / "dâta").mkdir()
    write(tmp_path / "dâta", "train", X, Y)
    forms.put(tmp_path / "dâta/__MACOSX/train/0/._1.png", b"resource fork")
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", kind, tmp_path, "dâta")
    assert forms.prepare(archive).info.digest == forms.prepare(tmp_path / "dâta").info.digest


def test_errors_name_a_file_by_its_place_in_the_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("pets/train.csv", "label,a,b,c,d\n1,0,0,0,x\n")
    with pytest.raises(Problem, match=f"{tmp_path}/data.zip/pets/train.csv, line 2"):
        forms.prepare(tmp_path / "data.zip")


@pytest.mark.parametrize("name", ["../out.png", "a/../../out.png", "..\\out.png", "{}/out.png"])
def test_no_path_leaves_its_folder(tmp_path, monkeypatch, name):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    name = name.format(tmp_path)
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr(name, b"x")
    with tarfile.open(tmp_path / "data.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(name))
    for source in ("data.zip", "data.tar"):
        with pytest.raises(Problem, match="would lie outside its folder"):
            forms.prepare(tmp_path / source)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.tar", "data.zip"]


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_and_devices_are_refused(tmp_path, kind):
    member = tarfile.TarInfo("cat")
    member.type, member.linkname = kind, str(tmp_path)
    with tarfile.open(tmp_path / "data.tar", "w") as archive:
        archive.addfile(member)
    with pytest.raises(Problem, match="holds cat, which is a link or a device"):
        forms.prepare(tmp_path / "data.tar")


def test_what_would_unpack_past_the_limit_is_refused_unread(tmp_path):
    member = tarfile.TarInfo("train.csv")
    member.size = 2**32
    (tmp_path / "data.tar").write_bytes(member.tobuf() + bytes(2048))
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("train.csv", b"x")
        archive.filelist[0].file_size = 2**32
    for source in ("data.zip", "data.tar"):
        with pytest.raises(Problem, match="more than its limit of 1 GiB"):
            forms.prepare(tmp_path / source)


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar"])
def test_a_cut_off_archive_is_named(tmp_path, kind):
    forms.as_pictures(tmp_path / "data", "train", X, Y)
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", kind, tmp_path, "data")
    archive.write_bytes(archive.read_bytes()[:-900])
    with pytest.raises(Problem, match="packed.* is cut off or damaged"):
        forms.prepare(archive)


def test_a_name_twice_and_an_archive_within_one_are_refused(tmp_path):
    with tarfile.open(tmp_path / "twice.tar", "w") as archive:
        for _ in range(2):
            archive.addfile(tarfile.TarInfo("cat/1.png"), io.BytesIO())
    with pytest.raises(Problem, match="holds cat/1.png twice"):
        forms.prepare(tmp_path / "twice.tar")
    with zipfile.ZipFile(tmp_path / "outer.zip", "w") as archive:
        archive.writestr("train.zip", b"")
        archive.writestr("sampleSubmission.csv", b"id,label\n1,0\n")
    with pytest.raises(Problem, match="train.zip is an archive within the source"):
        forms.prepare(tmp_path / "outer.zip")
