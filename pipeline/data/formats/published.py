"""Read a published data set from the IDX files that its manifest lists."""

from pathlib import Path

import numpy as np

from pipeline.data import fetch, labels, manifest
from pipeline.data.examples import Reading
from pipeline.data.formats import idx
from pipeline.errors import Problem


def read(path: Path, base: Path) -> tuple[str, Reading]:
    """Return the data set's name and examples. Relative mirrors are resolved against `base`."""
    listed = manifest.load(path)
    cache = fetch.fetch(listed, base)
    parts = []
    for split, pair in listed.splits.items():
        images = idx.read_images(cache / pair.images.sha256)
        if listed.transposed:
            images = images.swapaxes(1, 2)
        examples = idx.to_examples(f"{path} ({split})", split, images, cache / pair.labels.sha256)
        if split == "train" and listed.validation_first:
            parts.append(examples.part("validation", slice(listed.validation_first)))
            examples = examples.part("train", slice(listed.validation_first, None))
        parts.append(examples)

    if not listed.classes:
        return listed.name, Reading(parts)
    values = labels.in_order({str(value) for part in parts for value in np.unique(part.labels)})
    if len(listed.classes) != len(values):
        raise Problem(
            f"{path} names {len(listed.classes)} classes, but its labels take {len(values)} "
            "values. List one name for each, in the labels' order."
        )
    names = {value: str(name) for value, name in zip(values, listed.classes, strict=True)}
    return listed.name, Reading(parts, names)
