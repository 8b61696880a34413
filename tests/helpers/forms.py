"""Write images and labels in each form that users bring, without digitlab's code."""

import gzip
import io
import struct

import numpy as np
import pandas as pd
from PIL import Image

from pipeline import params
from pipeline.data import sources

CODES = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}


def read(path, **settings):
    return sources.read(params.Data(source=path.name, **settings), path.parent)


def prepare(path, **settings):
    return read(path, **settings).dataset


def png(image):
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG")
    return buffer.getvalue()


def save(folder, pattern, images):
    """Save the images under the pattern, with {} for each one's number. Returns their paths."""
    paths = [folder / pattern.format(number) for number in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        put(path, png(image))
    return paths


def noise(count, shape=(6, 6), seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, *shape), np.uint8)


def content(dataset, *splits):
    """Return each example's class and pixels, in a fixed order."""
    names = dataset.info.classes
    pairs = (zip(dataset.labels[s], dataset.images[s], strict=True) for s in splits)
    return sorted((names[label], bytes(image)) for pair in pairs for label, image in pair)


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
    put(folder / f"{split}-labels-idx1-ubyte.gz", idx(labels))  # It is not gzipped.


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


def as_class_then_split(folder, split, images, labels):
    for label in set(labels):
        save(folder, f"{label}/{split.title()}ing/{{}}.png", images[labels == label])


def as_named_files(folder, split, images, labels):
    for label in set(labels):
        save(folder, f"{split}/class{label}x.{{}}.png", images[labels == label])


def as_listing(folder, split, images, labels):
    paths = save(folder, f"{split}_images/{{}}.png", images)
    table = pd.DataFrame({"id": [path.stem for path in paths], "diagnosis": labels})
    table.to_csv(folder / f"{split}.csv", index=False)


def as_one_hot_listing(folder, split, images, labels):
    paths = save(folder, f"{split}/{{}}.png", images)
    table = pd.get_dummies(labels, dtype=int).add_prefix(" ")
    table.insert(0, "filename", [path.name for path in paths])
    table.to_csv(folder / split / "_classes.csv", index=False)


def as_hub_parquet(folder, split, images, labels):
    table = pd.DataFrame({"image": [{"bytes": png(x), "path": "x.png"} for x in images]})
    for shard in range(2):
        name = f"data/{split}-0000{shard}-of-00002-{shard}fe3.parquet"
        put(folder / name, table.assign(label=labels)[shard::2].to_parquet())


def as_nested_lists(folder, split, images, labels):
    table = pd.DataFrame({"label": labels, "pixels": images.tolist()})
    table.to_parquet(folder / f"{split}.parquet")


def as_npy(folder, split, images, labels):
    np.save(folder / f"X_{split}.npy", images)
    np.save(folder / f"y_{split}.npy", labels)
    np.save(folder / f"y_{split}_pred.npy", labels[::-1])


def as_kuzushiji(folder, split, images, labels):
    np.savez(folder / f"k49-{split}-imgs.npz", images)
    np.savez(folder / f"k49-{split}-labels.npz", labels)


def as_npz_for_each_split(folder, split, images, labels):
    channels_first = images[:, None] if images.ndim == 3 else np.moveaxis(images, 3, 1)
    is_clear = images.shape[2] != 3  # A width of 3 could be mistaken for the channels.
    np.savez(folder / f"{split}.npz", images=channels_first if is_clear else images, labels=labels)


def as_emnist_csv(folder, split, images, labels):
    table = frame(images.transpose(0, 2, 1), labels, "{row}x{column}")
    table.to_csv(folder / f"emnist-digits-{split}.csv", index=False)


COLOUR_WRITERS = [
    as_idx,
    as_pictures,
    as_class_then_split,
    as_named_files,
    as_listing,
    as_one_hot_listing,
    as_hub_parquet,
    as_nested_lists,
    as_npy,
    as_kuzushiji,
    as_npz_for_each_split,
]
WRITERS = [
    *COLOUR_WRITERS,
    as_unzipped_idx,
    as_qmnist,
    as_emnist,
    as_emnist_csv,
    as_csv,
    as_csv_gz,
    as_parquet,
]
