"""Explain why a source cannot be read, and what to do about it."""

import re
from collections import Counter
from pathlib import Path

from pipeline.data.pictures import LFS_POINTER
from pipeline.errors import Problem

FORMS = (
    "pictures in a folder for each class or with a table of their labels, a table of pixels "
    "(CSV or Parquet), NumPy arrays, IDX files, a zip or tar archive of any of those, or a manifest"
)
AS_ARRAYS = "Load it with {}, and save x_train and y_train with numpy.savez"
AS_PICTURES = "Save each image as a PNG file, in a folder for its class"
# Each pattern matches the end of a file's name, and gives its format and a remedy.
KNOWN = {
    r"\.(h5|hdf5?)": ("HDF5", AS_ARRAYS.format("h5py")),
    r"\.mat": ("MATLAB data", AS_ARRAYS.format("scipy.io.loadmat")),
    r"\.(pkl|pickle|p|joblib)(\.gz)?|_batch(_\d)?": (
        "a Python pickle, which can run code and is never loaded",
        AS_ARRAYS.format("pickle if you trust it"),
    ),
    r"_batch(_\d)?\.bin": ("CIFAR's binary format", AS_ARRAYS.format("numpy.fromfile")),
    r"\.(pt|pth)": ("PyTorch data", AS_ARRAYS.format("torch.load")),
    r"\.tfrec(ords?)?(-\d+-of-\d+)?": ("TFRecord", AS_ARRAYS.format("tf.data")),
    r"\.(arrow|feather)": ("Arrow", "Save it as Parquet, as `Dataset.to_parquet` does"),
    r"\.(xlsx?|ods|numbers)": ("a spreadsheet", "Save it as CSV UTF-8"),
    r"\.(nd)?jsonl?": ("JSON", "Save its rows as CSV or Parquet"),
    r"\.(arff|data|tra|tes|dat)": ("a table in an old text format", "Save it as a .csv file"),
    r"\.(dcm|dicom)": ("DICOM", AS_PICTURES),
    r"\.nii(\.gz)?": ("NIfTI", AS_PICTURES),
    r"\.(pdf|svg|eps)": ("a document or drawing", AS_PICTURES),
    r"\.(cr[23]|nef|arw|dng)": ("a camera's raw photo", AS_PICTURES),
    r"\.(mp4|mov|avi|mkv|webm)": ("video", AS_PICTURES),
    r"\.(wav|mp3|flac|ogg)": ("sound", "Only images can be trained on"),
    r"\.(zip|tar|tar\.\w+|tgz)": (
        "an archive within the source",
        "Set data.source to that archive, or unpack it",
    ),
    r"\.(7z|rar|bz2|xz|zst)": ("packed in a way that digitlab does not open", "Unpack it"),
    r"\.dvc": ("DVC's pointer to the data, and not the data", "Run `dvc pull`, and name the data"),
}


def describe(names: list[str]) -> tuple[str, str, str] | None:
    """Return a file of the most common unsupported format here, the format, and the remedy."""
    kinds = {}
    for name in names:
        for pattern, kind in KNOWN.items():
            if re.search(f"({pattern})$", name.lower()):
                kinds[name] = kind
                break
    if not kinds:
        return None
    commonest = Counter(kinds.values()).most_common(1)[0][0]
    return next(name for name in kinds if kinds[name] == commonest), *commonest


def explain_absence(source: str, root: Path, home: Path) -> str:
    """Say why a source is missing from `root`, which may be DVC's temporary copy of `home`."""
    path = root / source
    if re.match(r"\w+://", source):
        return f"{source} is an address. Download it, and name the file or the folder."
    if (home / source).exists():
        return (
            f"{source} is not in the temporary copy of the project that DVC runs this experiment "
            "in, because Git does not track it. In params.yaml, set data.source to its absolute "
            f"path: {(home / source).resolve()}"
        )
    if path.with_name(f"{path.name}.dvc").exists():
        return f"{source} does not exist, but DVC tracks it. Run `dvc pull`."
    return f"{source} does not exist. Set data.source to {FORMS}."


def refuse_placeholder(path: Path) -> None:
    """Refuse a Git LFS pointer or a web page that a failed download left in the data's place."""
    with path.open("rb") as file:
        start = file.read(200)
    if start.startswith(LFS_POINTER):
        raise Problem(f"{path} is a Git LFS pointer, and not the data. Run `git lfs pull`.")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise Problem(f"{path} is a web page, and not the data. Download the file itself.")
