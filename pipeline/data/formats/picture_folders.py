"""Read pictures that are labelled by their folders or by their file names."""

import unicodedata

import numpy as np

from pipeline.data import labels
from pipeline.data.examples import Examples, Reading, as_names
from pipeline.data.formats import file_names, folder_layout, unsupported
from pipeline.data.source_files import SourceFiles
from pipeline.errors import Problem


def could_have_labels(names: list[str]) -> bool:
    folders = {name.rpartition("/")[0] for name in names} - {""}
    return len(folders) > 1 or file_names.find_labels(names) is not None


def read(source: SourceFiles, names: list[str]) -> Reading:
    places = folder_layout.find(str(source.path), names)

    by_split: dict[str, dict[str, str | None]] = {"train": {}}
    for name in names:
        place = places[name.rpartition("/")[0]]
        if place.split:
            by_split.setdefault(place.split, {})[name] = place.label
        else:
            source.skip([name], "in no split's folder")

    parts: list[Examples] = []
    for split, folder_labels in by_split.items():
        classes = set(parts[0].labels.tolist()) if parts else set()
        part = _in_class_folders(source, split, folder_labels)
        part = part or _labelled_by_name(source, split, list(folder_labels), classes)
        if part:
            parts.append(part)
        elif split == "train":
            raise _no_labels(source, names)
        else:
            source.skip(list(folder_labels), f"no labels, so the {split} split is drawn from train")
    return Reading(parts)


def _in_class_folders(
    source: SourceFiles, split: str, folder_labels: dict[str, str | None]
) -> Examples | None:
    labelled = {name: label for name, label in folder_labels.items() if label}
    if not labelled:
        return None
    source.skip([name for name in folder_labels if name not in labelled], "in no class folder")
    # macOS stores an accent as a separate character, so normalise the names.
    classes = np.array([unicodedata.normalize("NFC", label) for label in labelled.values()])
    names = list(labelled)
    return Examples(str(source.path), split, source.pictures(names), classes, as_names(names))


def _labelled_by_name(
    source: SourceFiles, split: str, names: list[str], classes: set[str]
) -> Examples | None:
    """Label pictures by their file names. `classes` are the training split's, once it is read."""
    where = str(source.path)
    in_names = file_names.find_labels(names, classes)
    if in_names is None:
        return None
    values = file_names.require_labels(where, names, in_names, is_training=not classes)
    tidy_labels = labels.tidy(where, np.array(values), as_names(names))
    return Examples(where, split, source.pictures(names), tidy_labels, as_names(names))


def _no_labels(source: SourceFiles, names: list[str]) -> Problem:
    folders = {name.rpartition("/")[0] for name in names} - {""}
    fault = f"has one class only, {folders.pop()}" if len(folders) == 1 else "has no labels"
    message = (
        f"{source.path} {fault}. Put the pictures in a folder for each class, add a CSV file of "
        "their names and labels, or name them like cat.1.jpg."
    )
    if known := unsupported.describe(source.names):
        name, kind, _ = known
        message += f" {name} is {kind}, and is not read."
    return Problem(message)
