"""Pictures in one folder for each class, perhaps within one folder for each split."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np

from pipeline.data import handwriting, pictures
from pipeline.data.examples import Examples, Splits, check_size
from pipeline.data.names import SPLIT_BY_WORD, split_named
from pipeline.data.pictures import Shape
from pipeline.errors import Problem

SAMPLE_SIZE = 40
MAX_READY_SIDE = 64  # pictures of one size up to this are used as they are
MAX_SIDE = 128  # others are shrunk to fit this
HANDWRITING_SHARE = 0.7  # of the sample, above which the folder is handwriting

log = logging.getLogger(__name__)


def read(folder: Path, paths: list[Path]) -> Splits:
    paths_by_split = _assign_splits(folder, paths)
    labelled = [path for split_paths in paths_by_split.values() for path in split_paths]
    if not labelled:
        raise Problem(f"{folder} has no class folders. Put each class's pictures in its own.")
    if len(labelled) < len(paths):
        skipped = len(paths) - len(labelled)
        log.info(f"{folder}: skipping {skipped:,} pictures that are in no class folder")

    shape, is_handwriting = _choose_preparation(labelled)
    check_size(str(folder), (len(paths), *shape))
    if is_handwriting:
        log.info(f"{folder}: preparing the pictures as handwriting")

    splits = {}
    for split, split_paths in paths_by_split.items():
        prepared = pictures.map_files(
            lambda path: pictures.prepare(path, shape, is_handwriting), split_paths
        )
        images = np.fromiter(prepared, np.dtype((np.uint8, shape)), len(split_paths))
        labels = np.array([path.parent.name for path in split_paths])
        splits[split] = Examples(f"{folder} ({split})", images, labels)
    return splits


def _assign_splits(folder: Path, paths: list[Path]) -> dict[str, list[Path]]:
    paths_by_split: dict[str, list[Path]] = {}
    for path in paths:
        *folders_above, class_folder = path.relative_to(folder).parent.parts
        if not folders_above and class_folder.lower() in SPLIT_BY_WORD:
            continue  # it lies loose in a split's folder, so it has no class
        split = split_named("/".join(folders_above)) or "train"
        paths_by_split.setdefault(split, []).append(path)
    return paths_by_split


def _choose_preparation(paths: list[Path]) -> tuple[Shape, bool]:
    """The image size, and whether to prepare handwriting, judged from an even sample."""
    sample = paths[:: max(1, len(paths) // SAMPLE_SIZE)]
    shapes = Counter(pictures.load(path).shape for path in sample)
    height, width = shapes.most_common(1)[0][0]

    if len(shapes) == 1 and max(height, width) <= MAX_READY_SIDE:
        images = np.stack([pictures.load(path) for path in sample])
        return (height, width), handwriting.resembles_mnist(images)

    on_paper = [handwriting.is_on_paper(pictures.load(path)) for path in sample]
    if np.mean(on_paper) > HANDWRITING_SHARE:
        return (handwriting.SIDE, handwriting.SIDE), True

    scale = min(1, MAX_SIDE / max(height, width))
    return (max(1, round(height * scale)), max(1, round(width * scale))), False
