"""Read pictures whose file names and labels are listed in tables."""

import unicodedata
from collections import defaultdict
from contextlib import suppress

import numpy as np

from pipeline.data import labels
from pipeline.data.examples import Examples, Picture, Reading, as_names
from pipeline.data.formats import columns, folder_layout, picture_folders, rows, tables
from pipeline.data.formats.folder_layout import Place
from pipeline.data.names import split_named
from pipeline.data.source_files import SourceFiles
from pipeline.errors import Problem, counted, each_on_a_line, listing
from pipeline.files import Array

BOX_COLUMNS = {"xmin", "x_min", "bbox"}


def read(
    source: SourceFiles, table_names: list[str], pictures: list[str], label_column: str | None
) -> Reading:
    if source.path.is_file():
        raise Problem(
            f"{source.path} lists pictures. Set data.source to the folder that holds both it and "
            "them, so that DVC sees when one changes."
        )
    index = _Index(pictures)
    class_folders = {} if label_column else _class_folders(source, pictures)
    splits = tables.assign_splits(source, table_names)

    parts = []
    for name, split in splits.items():
        with tables.open_frames(source.locate(name)) as table:
            layout = columns.find(table, label_column, tables.stems_of(pictures))
            if BOX_COLUMNS & {text.strip().lower() for text in table.header or []}:
                raise Problem(
                    f"{table.path} holds boxes, for object detection. Give each picture one class."
                )
            if not layout.labels and (class_folders or (split == "test" and len(splits) > 1)):
                source.skip([name], "a list of files with no labels")
                continue
            if layout.is_ambiguous and class_folders:
                raise _folders_or_table(source, name, "has several columns that could be labels")
            tables.require_labels(table, layout, label_column)
            listed = rows.read(table, layout, name, source.scratch)

        assert listed.labels is not None and isinstance(listed.images, list)
        paths = index.find_all(source, name, listed.images, listed.names)
        tidy_labels = labels.tidy(str(table.path), listed.labels, listed.names)
        examples = Examples(
            str(table.path), split, source.pictures(paths), tidy_labels, as_names(paths)
        )
        row_splits = listed.splits
        if row_splits is None and not split_named(name):
            row_splits = np.array([index.splits[picture] for picture in paths])
        parts += tables.by_split(examples, row_splits)

    if not parts:
        return picture_folders.read(source, pictures)
    labelled = {name: label for p in parts for name, label in zip(p.names, p.labels, strict=True)}
    _check_folders_agree(source, table_names[0], class_folders, labelled)
    source.skip([name for name in pictures if name not in labelled], "in no table of labels")
    return Reading(parts)


class _Index:
    """An index that finds the picture a cell refers to, from a full or partial path."""

    def __init__(self, pictures: list[str]) -> None:
        self.splits = folder_layout.find_splits(pictures)
        self._by_path = {_normalise(name): name for name in pictures}
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for path, name in self._by_path.items():
            for ending in _endings(path):
                self._by_ending[ending].append(name)
                self._by_ending[ending.rpartition(".")[0]].append(name)

    def find_all(
        self, source: SourceFiles, table: str, cells: list[Picture], row_names: Array
    ) -> list[str]:
        paths, faults = [], []
        for cell, row in zip(cells, row_names, strict=True):
            matches = self._find(_normalise(cell.path), table)
            paths += matches
            if not matches:
                faults.append(f"{row}: {cell.path} is not there")
            elif len(matches) > 1:
                faults.append(f"{row}: {cell.path} could be {listing(matches, ' or ')}")
        if faults:
            raise Problem(
                f"{source.locate(table)} lists {counted(len(faults), 'picture')} that cannot be "
                f"found.\n{each_on_a_line(faults)}\nGive each one's path within {source.path}, "
                "or remove its row."
            )
        return paths

    def _find(self, cell: str, table: str) -> list[str]:
        folder = table[: table.rfind("/") + 1]
        for path in (_normalise(folder) + cell, cell):
            if path in self._by_path:
                return [self._by_path[path]]

        matches = self._by_ending.get(cell, [])
        for ending in _endings(cell) if not matches else []:  # It may be from another machine.
            for path in (_normalise(folder) + ending, ending):
                if path in self._by_path:
                    return [self._by_path[path]]
        nearby = [name for name in matches if name.startswith(folder)] or matches
        of_split = [name for name in nearby if self.splits[name] == split_named(table)]
        return of_split or nearby


def _normalise(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./")


def _endings(path: str) -> list[str]:
    """Return every suffix of a path: a/b/c gives a/b/c, b/c and c."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _class_folders(source: SourceFiles, pictures: list[str]) -> dict[str, str]:
    """Return the class that each picture's folder implies, if the folders could be classes."""
    places: dict[str, Place] = {}
    with suppress(Problem):
        places = folder_layout.find(str(source.path), pictures)
    if folder_layout.are_splits({place.label for place in places.values() if place.label}):
        return {}
    in_folders = {name: places.get(name.rpartition("/")[0]) for name in pictures}
    return {name: place.label for name, place in in_folders.items() if place and place.label}


def _check_folders_agree(
    source: SourceFiles, table: str, class_folders: dict[str, str], labelled: dict[str, str]
) -> None:
    """Refuse a table that contradicts the class folders, or moving a picture would do nothing."""
    used_folders = {folder for name, folder in class_folders.items() if name in labelled}
    if len(used_folders) < 2:
        return
    for name, folder in class_folders.items():
        if name in labelled and labelled[name] != labels.class_name(folder):
            raise _folders_or_table(source, table, f"labels {name} as {labelled[name]}")
        if name not in labelled and folder in used_folders:
            raise _folders_or_table(source, table, f"does not list {name}")


def _folders_or_table(source: SourceFiles, table: str, difference: str) -> Problem:
    return Problem(
        f"The labels of {source.path} could be its folders' names, or come from {table}, which "
        f"{difference}. For the table, set data.label to its label column. For the folders, move "
        "the table out."
    )
