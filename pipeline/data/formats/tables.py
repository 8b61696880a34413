"""A table with one image a row, or a folder with one such table for each split."""

import logging
from contextlib import AbstractContextManager
from pathlib import Path

from pipeline.data.examples import Examples, Splits
from pipeline.data.formats import delimited, parquet
from pipeline.data.formats.frames import Frames, Table
from pipeline.data.names import split_named
from pipeline.errors import Problem

log = logging.getLogger(__name__)


def read(path: Path) -> Table:
    with _open(path) as frames:
        return frames.read()


def read_splits(source: Path, paths: list[Path]) -> Splits:
    paths_by_split = _assign_splits(source, paths)
    splits = {}
    for split, path in paths_by_split.items():
        with _open(path) as frames:
            if frames.columns.label is not None:
                table = frames.read()
                assert table.labels is not None
                splits[split] = Examples(str(path), table.images, table.labels)
            elif split == "test" and len(paths_by_split) > 1:
                log.info(
                    f"{path} has no labels, so the test split is drawn from the training rows."
                )
            else:
                raise Problem(f"{path} has no label column. Add one named `label`.")
    return splits


def _assign_splits(source: Path, paths: list[Path]) -> dict[str, Path]:
    named = {path: split_named(str(path.relative_to(source))) for path in paths}
    if len(paths) == 1:
        return {named[paths[0]] or "train": paths[0]}
    if "train" not in named.values():
        raise Problem(f"{source} holds several tables, and none is named train. Rename one.")

    paths_by_split: dict[str, Path] = {}
    for path, split in named.items():
        if split is None:
            log.info(f"Skipping {path}: its name has none of train, validation and test.")
        elif split in paths_by_split:
            first = paths_by_split[split]
            raise Problem(f"{first} and {path} both look like the {split} split. Keep one.")
        else:
            paths_by_split[split] = path
    return paths_by_split


def _open(path: Path) -> AbstractContextManager[Frames]:
    if path.suffix.lower() in (".parquet", ".pq"):
        return parquet.open_frames(path)
    return delimited.open_frames(path)
