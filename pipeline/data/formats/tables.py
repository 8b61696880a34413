"""Read tables with one image per row: one file, one file per split, or shards of each."""

import re
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from pipeline.data import labels
from pipeline.data.examples import Examples, Reading
from pipeline.data.formats import class_maps, columns, delimited, parquet, picture_folders, rows
from pipeline.data.formats.columns import Layout
from pipeline.data.formats.frames import Frames
from pipeline.data.names import split_named
from pipeline.data.source_files import SourceFiles
from pipeline.errors import Problem, listing
from pipeline.files import Array

# This matches train-00000-of-00004.parquet, train/part-0-1a2b.parquet and train/0000.parquet.
SHARD = re.compile(r"(?:\d+-of-(\d+)|(?:^|/)(?:part[-._])?\d+)(?:-[-\da-f]+)?\.[\w.]+$")
HIDDEN_LABEL = "-1"  # Hugging Face uses this for test labels that are not published.


def open_frames(path: Path) -> AbstractContextManager[Frames]:
    if path.suffix.lower() in (".parquet", ".pq"):
        return parquet.open_frames(path)
    return delimited.open_frames(path)


def stems_of(pictures: list[str]) -> set[str]:
    return {name.rpartition("/")[2].rpartition(".")[0] for name in pictures}


def classify_tables(
    source: SourceFiles, names: list[str], pictures: list[str], label_column: str | None
) -> tuple[list[str], list[str]]:
    """Return the tables that hold images, and those that label files. Leave out the rest."""
    stems = stems_of(pictures)
    pictures_lack_labels = pictures and not picture_folders.could_have_labels(pictures)
    with_images, with_file_names = [], []
    for name in names:
        try:
            with open_frames(source.locate(name)) as table:
                layout = columns.find(table, label_column, stems)
        except Problem:
            # This may be damaged data. If so, reading it will explain the damage.
            may_be_labels = pictures_lack_labels and re.search("label|class", name.lower())
            if split_named(name) or may_be_labels:
                with_images.append(name)
            continue
        if layout.kind == "file names":
            with_file_names.append(name)
        elif layout.images and (layout.labels or split_named(name)):
            with_images.append(name)
    return with_images, with_file_names


def read_splits(source: SourceFiles, names: list[str], label_column: str | None) -> Reading:
    splits = assign_splits(source, names)
    parts: list[Examples] = []
    class_names = {}
    for name, split in splits.items():
        path = source.locate(name)
        with open_frames(path) as table:
            layout = columns.find(table, label_column)
            may_lack_labels = split == "test" and "train" in splits.values()
            if may_lack_labels and not layout.labels:
                skip_unlabelled(source, name)
                continue
            require_labels(table, layout, label_column)
            read = rows.read(table, layout, name, source.scratch)

        assert read.labels is not None
        if named := table.class_names.get(table.column_name(layout.labels[0])):
            class_names = {str(number): text for number, text in enumerate(named)}
            if may_lack_labels and (read.labels == HIDDEN_LABEL).all():
                skip_unlabelled(source, name)
                continue
        class_names = class_names or class_maps.names_beside(path)
        tidy_labels = labels.tidy(str(path), read.labels, read.names)
        examples = Examples(str(path), split, read.images, tidy_labels, read.names)
        parts += by_split(examples, read.splits)
    return Reading(parts, class_names)


def by_split(examples: Examples, splits: Array | None) -> list[Examples]:
    if splits is None:
        return [examples]
    return [examples.part(split, splits == split) for split in np.unique(splits).tolist()]


def skip_unlabelled(source: SourceFiles, name: str) -> None:
    source.skip([name], "no labels, so the test split is drawn from train")


def require_labels(table: Frames, layout: Layout, label_column: str | None) -> None:
    if layout.is_ambiguous:
        rivals = listing([repr(table.column_name(column)) for column in layout.labels], " or ")
        remedy = "Name it in data.label" if table.header else "Add a header that names it `label`"
        raise Problem(
            f"{table.path}: the label column is ambiguous, and could be {rivals}. {remedy}."
        )
    if layout.labels:
        return
    if label_column:
        others = [c for c in range(table.width) if c not in layout.images and table.header]
        choices = listing([repr(table.column_name(column)) for column in others]) or "none"
        raise Problem(
            f"data.label is {label_column!r}, but {table.path} has no such column. Its columns "
            f"besides the images are: {choices}."
        )
    raise Problem(f"{table.path} has no label column. Add one named `label`.")


def assign_splits(source: SourceFiles, names: list[str]) -> dict[str, str]:
    """Return the split of each table that has one. Only shards can share a split."""
    shards: dict[str, list[str]] = {}
    for name in names:
        shards.setdefault(SHARD.sub("", name), []).append(name)
    for group in shards.values():
        _require_all_shards(source, group)
    named = {whole: split_named(whole) for whole in shards}
    if len(shards) == 1:
        return dict.fromkeys(names, next(iter(named.values())) or "train")
    if "train" not in named.values():
        raise Problem(
            f"{source.path} holds several tables ({listing(names)}), and none is named train. "
            "Rename one, or move the others out."
        )

    splits: dict[str, str] = {}
    for whole, split in named.items():
        if split is None:
            source.skip(shards[whole], "named for no split")
        elif split in splits.values():
            first = next(name for name in splits if splits[name] == split)
            raise Problem(
                f"{source.path}: {first} and {shards[whole][0]} both look like the {split} split. "
                "Keep one."
            )
        else:
            splits |= dict.fromkeys(shards[whole], split)
    return splits


def _require_all_shards(source: SourceFiles, names: list[str]) -> None:
    match = SHARD.search(names[0])
    if source.path.is_dir() and match and match[1] and int(match[1]) != len(names):
        raise Problem(
            f"{source.locate(names[0])} is one of {int(match[1])} shards, but there are "
            f"{len(names)}. Fetch them all again or, to use only these, name them part-N."
        )
