"""A published data set: the IDX files that a manifest lists."""

from pathlib import Path

import numpy as np

from pipeline.data import fetch, manifest
from pipeline.data.examples import ClassNames, Examples, Splits
from pipeline.data.formats import idx
from pipeline.errors import Problem


def read(path: Path, base: Path) -> tuple[str, Splits, ClassNames]:
    """The data set's name, examples and class names. Relative mirrors start from `base`."""
    listed = manifest.load(path)
    cache = fetch.fetch(listed, base)
    splits = {}
    for split, pair in listed.splits.items():
        images = idx.read_images(cache / pair.images.sha256)
        labels = idx.read_labels(cache / pair.labels.sha256)
        if listed.transposed:
            images = images.transpose(0, 2, 1)
        if split == "train" and listed.validation_first:
            count = listed.validation_first
            splits["validation"] = Examples(f"{path} (validation)", images[:count], labels[:count])
            images, labels = images[count:], labels[count:]
        splits[split] = Examples(f"{path} ({split})", images, labels)

    if not listed.classes:
        return listed.name, splits, {}
    values = np.unique(np.concatenate([examples.labels for examples in splits.values()]))
    if len(listed.classes) != len(values):
        raise Problem(
            f"{path} names {len(listed.classes)} classes, but its labels take {len(values)} "
            "values. List one name for each, in the labels' order."
        )
    names = {str(int(value)): str(name) for value, name in zip(values, listed.classes, strict=True)}
    return listed.name, splits, names
