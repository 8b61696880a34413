"""Find exact and near copies among a data set's pictures."""

from dataclasses import dataclass

import numpy as np

from pipeline.data.dataset import SPLITS, Dataset
from pipeline.data.sources import Import
from pipeline.files import Array

THUMBNAIL_SIDE = 14
VALUES_PER_CHUNK = 250_000  # This many fit in the processor's cache.
MAX_DISTANCE = 0.06  # between near copies' thumbnails, as a share of their contrast
# Thumbnails are sorted by which side of some random planes they lie on, and each is compared with
# its neighbours. Several orders are tried, because one order can miss a near copy.
ORDERS = 12
PLANES = 40
NEIGHBOURS = 3


@dataclass(frozen=True)
class Copy:
    split: str  # "dropped" for a copy that is left out of training
    source: str
    label: str


Group = list[Copy]


def exact(imported: Import) -> list[Group]:
    """Return one group for each picture that occurs more than once, with all its copies."""
    dataset = imported.dataset
    dropped_ids = np.array([id_ for _, _, id_ in imported.dropped], dataset.ids["train"].dtype)
    ids = np.concatenate([*(dataset.ids[split] for split in SPLITS), dropped_ids])
    _, originals, counts = np.unique(ids, return_inverse=True, return_counts=True)
    first_dropped = len(ids) - len(dropped_ids)

    groups: dict[int, Group] = {}
    for row in np.flatnonzero(counts[originals] > 1).tolist():
        if row < first_dropped:
            example = _example_at(dataset, row)
        else:
            name, label, _ = imported.dropped[row - first_dropped]
            example = Copy("dropped", name, dataset.info.classes[label])
        groups.setdefault(originals[row], []).append(example)
    return list(groups.values())


def near(dataset: Dataset) -> list[Group]:
    """Pair each scored example that has a near copy in an earlier split with that copy.

    A near copy was saved again, resized or brightened, or is the next shot of a burst.
    """
    thumbnails = np.concatenate([_thumbnails(dataset.pictures(split)) for split in SPLITS])
    ids = np.concatenate([dataset.ids[split] for split in SPLITS])
    splits = np.repeat(np.arange(len(SPLITS)), [len(dataset.ids[split]) for split in SPLITS])
    has_contrast = np.asarray(thumbnails.any(axis=1))
    centre = thumbnails.mean(axis=0)
    random = np.random.default_rng(0)

    twins: dict[int, int] = {}
    for _ in range(ORDERS):
        planes = random.normal(size=(thumbnails.shape[1], PLANES)).astype(np.float32)
        sides = thumbnails @ planes > centre @ planes
        order = np.lexsort(np.packbits(sides, axis=1).T)
        for step in range(1, NEIGHBOURS + 1):
            earlier = np.minimum(order[:-step], order[step:])
            later = np.maximum(order[:-step], order[step:])
            is_pair = (splits[earlier] != splits[later]) & has_contrast[later]
            earlier, later = earlier[is_pair], later[is_pair]
            distances = np.linalg.norm(thumbnails[earlier] - thumbnails[later], axis=1)
            is_near = (distances < MAX_DISTANCE) & (ids[earlier] != ids[later])
            twins |= dict(zip(later[is_near].tolist(), earlier[is_near].tolist(), strict=True))
    return [[_example_at(dataset, row), _example_at(dataset, twins[row])] for row in sorted(twins)]


def _thumbnails(images: Array) -> Array:
    """Return one flat thumbnail per image, with a mean of 0 and a norm of 1."""
    height, width = images.shape[1:3]
    channels = images[0].size // (height * width)
    down, across = (
        _averaging_matrix(height),
        np.kron(_averaging_matrix(width), np.eye(channels, dtype=np.float32)),
    )

    parts = []
    rows_per_chunk = max(1, VALUES_PER_CHUNK // images[0].size)
    for start in range(0, len(images), rows_per_chunk):
        chunk = images[start : start + rows_per_chunk].astype(np.float32)
        shorter = down @ chunk.reshape(len(chunk), height, -1)
        rows = (shorter.reshape(-1, width * channels) @ across.T).reshape(len(chunk), -1)
        rows -= rows.mean(axis=1, keepdims=True)
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        parts.append(np.where(lengths > 1, rows / np.maximum(lengths, 1), 0))
    return np.concatenate(parts)


def _averaging_matrix(side: int) -> Array:
    """Return the matrix that shrinks `side` pixels to a thumbnail's side by averaging them."""
    stretches = np.arange(side) * min(side, THUMBNAIL_SIDE) // side
    is_in = stretches == np.arange(stretches.max() + 1)[:, None]
    return np.asarray(is_in / is_in.sum(axis=1, keepdims=True), np.float32)


def _example_at(dataset: Dataset, row: int) -> Copy:
    """Return the example at this row, counting through the splits in order."""
    for split in SPLITS:
        if row < len(dataset.ids[split]):
            label = dataset.info.classes[dataset.labels[split][row]]
            return Copy(split, dataset.source(split, row), label)
        row -= len(dataset.ids[split])
    raise IndexError(row)
