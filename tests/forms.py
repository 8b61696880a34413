"""Write images and labels in each form that users bring, without digitlab's code."""

import gzip
import struct

import numpy as np
import pandas as pd
from PIL import Image

from pipeline import params
from pipeline.data import sources

CODES = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}


def prepare(path, holdout=0.1):
    return sources.prepare(params.Data(source=path.name, holdout=holdout), path.parent)


def idx(array, kind="u1"):
    header = bytes([0, 0, CODES[kind], array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape)
    return header + array.astype(f">{kind}").tobytes()


def frame(images, labels, names="pixel{n}"):
    places = enumerate(np.ndindex(images.shape[1:]))
    columns = [names.format(n=n, row=row + 1, column=column + 1) for n, (row, column) in places]
    table = pd.DataFrame(images.reshape(len(images), -1), columns=columns)
    return pd.concat([pd.Series(labels, name="label"), table], axis=1)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def as_idx(folder, split, images, labels):
    put(folder / f"{split}-images-idx3-ubyte.gz", gzip.compress(idx(images), 1))
    put(folder / f"{split}-labels-idx1-ubyte.gz", idx(labels))  # unpacked, whatever the name says


def as_unzipped_idx(folder, split, images, labels):
    stem = {"test": "t10k"}.get(split, split)
    for kind, rank, array in (("images", 3, images), ("labels", 1, labels)):
        put(folder / f"{stem}-{kind}.idx{rank}-ubyte", idx(array))
        name = f"{stem}-{kind}-idx{rank}-ubyte"
        put(folder / name / name, gzip.compress(idx(array)))
        put(folder / "__MACOSX" / f"._{name}", b"resource fork")


def as_qmnist(folder, split, images, labels):
    put(folder / f"qmnist-{split}-images-idx3-ubyte", idx(images))
    wide = np.column_stack([labels, np.full((len(labels), 7), 70_000)])
    put(folder / f"qmnist-{split}-labels-idx2-int", idx(wide, "i4"))


def as_emnist(folder, split, images, labels):
    put(folder / f"emnist-letters-{split}-images-idx3-ubyte", idx(images.transpose(0, 2, 1)))
    put(folder / f"emnist-letters-{split}-labels-idx1-ubyte", idx(labels + 1))


def as_csv(folder, split, images, labels):
    frame(images, labels, "{row}x{column}").to_csv(folder / f"mnist_{split}.csv", index=False)


def as_csv_gz(folder, split, images, labels):
    frame(images / 255, labels, "{row}x{column}").to_csv(folder / f"{split}.csv.gz")


def as_parquet(folder, split, images, labels):
    frame(images, labels, "{row}x{column}")[::-1].to_parquet(
        folder / f"{split}.parquet", index=True
    )


def as_pictures(folder, split, images, labels):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        put(folder / split / str(label) / ".DS_Store", b"stray")
        Image.fromarray(image).save(folder / split / str(label) / f"{number}.png")
    put(folder / split / "notes.txt", b"stray")


WRITERS = [
    as_idx,
    as_unzipped_idx,
    as_qmnist,
    as_emnist,
    as_csv,
    as_csv_gz,
    as_parquet,
    as_pictures,
]
