"""Turn whatever `data.source` names into a Dataset: read it, prepare it and split it."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline import cache, files, project
from pipeline.data import source_files, splits
from pipeline.data.dataset import Dataset, DatasetInfo, Origin, Preparation, SplitInfo
from pipeline.data.examples import CHUNK_PIXELS, Reading
from pipeline.data.formats import recognise, unsupported
from pipeline.data.prepare_source import Prepared, prepare_all
from pipeline.errors import Problem
from pipeline.files import Array
from pipeline.params import Data


@dataclass(frozen=True)
class Import:
    """A Dataset, with a record of what was left out of it or changed."""

    dataset: Dataset
    is_pictures: bool
    skipped: dict[str, list[str]]  # file names, by the reason for skipping them
    dropped: list[tuple[str, int, bytes]]  # copies left out of training: name, label and id
    made_grey: int  # how many colour images were converted to grey


def prepare(settings: Data, root: Path) -> Dataset:
    return read(settings, root).dataset


def load_or_prepare(settings: Data, root: Path) -> Dataset:
    """Return the Dataset that the download stage would make, without writing to the workspace."""
    dataset = Dataset.try_load(root / project.DATASET)
    if (
        dataset
        and dataset.origin.settings == settings
        and project.has_same_readers(root)
        and dataset.info.source_digest == files.tree_digest(root / settings.source)
    ):
        return dataset
    return prepare(settings, root)


def read(settings: Data, root: Path) -> Import:
    path = root / settings.source
    if not path.exists():
        raise Problem(unsupported.explain_absence(settings.source, root, project.home(root)))

    with source_files.opened(path) as source:
        if path.is_file() and path.suffix.lower() in (".yaml", ".yml"):
            from pipeline.data.formats import published

            name, reading = published.read(path, project.home(root))
        else:
            name = Path(os.path.abspath(path)).name.encode(errors="replace").decode()
            reading = recognise.read(source, settings.label)
        is_pictures = any(isinstance(part.images, list) for part in reading.parts)
        with cache.opened(wanted=is_pictures) as picture_cache:
            preparation, prepared = prepare_all(reading.parts, settings, picture_cache)
        ids = np.concatenate([part.ids for part in prepared])
        arranged = splits.arrange(reading.parts, ids, settings.holdout)

    digests = _split_digests(prepared, arranged, preparation)
    info = DatasetInfo(
        name=name,
        digest=files.combine(digests),
        source_digest=source.digest,
        preparation=preparation,
        classes=[reading.class_names.get(label, label) for label in arranged.classes],
        splits={s: SplitInfo(count=len(arranged.rows[s]), digest=digests[s]) for s in digests},
        dropped_copies=len(arranged.dropped),
    )
    names = _encode_names(reading)
    dataset = Dataset(
        Origin(info=info, settings=settings),
        images={split: _gather(prepared, rows) for split, rows in arranged.rows.items()},
        labels={split: arranged.labels[rows] for split, rows in arranged.rows.items()},
        ids={split: ids[rows] for split, rows in arranged.rows.items()},
        sources={split: names[rows] for split, rows in arranged.rows.items()},
    )
    dropped = [(names[row].decode(), arranged.labels[row], ids[row]) for row in arranged.dropped]
    made_grey = sum(part.made_grey for part in prepared)
    return Import(dataset, is_pictures, source.skipped, dropped, made_grey)


def _split_digests(
    prepared: list[Prepared], arranged: splits.Arrangement, preparation: Preparation
) -> dict[str, str]:
    shape = str(preparation.image_shape).encode()
    images = np.concatenate([part.digests for part in prepared])
    labels = arranged.labels.astype("<i4")
    return {
        split: files.sha256(shape + images[rows].tobytes() + labels[rows].tobytes())
        for split, rows in arranged.rows.items()
    }


def _encode_names(reading: Reading) -> Array:
    names = (name for part in reading.parts for name in part.names)
    return np.array([source_files.printable(name).encode() for name in names])


def _gather(prepared: list[Prepared], rows: Array) -> Array:
    """Gather these rows from all the parts, a chunk at a time, as uint8 (rows, row length)."""
    image_shape = prepared[0].images.shape[1:]
    images = np.empty((len(rows), *image_shape), np.uint8)
    rows_per_chunk = max(1, CHUNK_PIXELS // math.prod(image_shape))
    first_row = 0
    for part in prepared:
        places = np.flatnonzero((rows >= first_row) & (rows < first_row + len(part.images)))
        for start in range(0, len(places), rows_per_chunk):
            chunk = places[start : start + rows_per_chunk]
            images[chunk] = part.images[rows[chunk] - first_row]
        first_row += len(part.images)
    return images.reshape(len(rows), -1)
