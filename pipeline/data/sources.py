"""From whatever `data.source` names to a Dataset. Each reader is imported when it is needed."""

from pathlib import Path

from pipeline import files, project, provenance
from pipeline.console import Problem
from pipeline.data import handwriting, idx, pictures, splits
from pipeline.data.dataset import About, Dataset, Origin, Split
from pipeline.data.examples import Examples
from pipeline.params import Data

TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".pq")
FORMS = (
    "a manifest (.yaml), an .npz file, a table (.csv, .csv.gz, .parquet), or a folder of tables, "
    "of IDX files, or of pictures with one folder a class"
)
Names = dict[str, str]


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(TABLES)


def prepare(settings: Data, root: Path) -> Dataset:
    path = root / settings.source
    if not path.exists():
        raise Problem(f"data.source is {settings.source}, which does not exist. Name {FORMS}.")
    if path.suffix.lower() in (".yaml", ".yml"):
        name, source, names = _read_manifest(path, project.home(root))
    else:
        name, (source, names) = path.name, _read_own(path)
    classes, parts = splits.arrange(source, settings.holdout)
    shape = source.popitem()[1].images.shape[1:]
    images = {split: part.images() for split, part in parts.items()}
    digests = {split: part.digest() for split, part in parts.items()}
    about = About(
        name=name,
        digest=provenance.combine(digests),
        source_digest=provenance.source_digest(path),
        shape=shape,
        handwriting=handwriting.resembles_mnist(images["train"][:500].reshape(-1, *shape)),
        classes=[names.get(label, label) for label in classes],
        splits={s: Split(count=len(images[s]), digest=digests[s]) for s in parts},
    )
    origin = Origin(about=about, settings=settings, code=provenance.code("download"))
    return Dataset(origin, images, {split: part.labels for split, part in parts.items()})


def current(settings: Data, root: Path) -> Dataset:
    """What the download stage would give now, without writing to the workspace."""
    dataset = Dataset.at_hand(root / project.DATASET)
    if (
        dataset
        and (dataset.origin.settings, dataset.origin.code)
        == (settings, provenance.code("download"))
        and dataset.about.source_digest == provenance.source_digest(root / settings.source)
    ):
        return dataset
    return prepare(settings, root)


def _read_own(path: Path) -> tuple[dict[str, Examples], Names]:
    paths = files.walk(path)
    in_classes = [p for p in paths if pictures.is_picture(p) and path not in (p, p.parent)]
    if len({p.parent for p in in_classes}) > 1:
        return pictures.read_folder(path, in_classes), {}
    if path.is_dir() and (found := [p for p in paths if idx.is_idx(p)]):
        return idx.read_folder(path, found)
    if found := [p for p in paths if is_table(p)]:
        from pipeline.data import tables

        return tables.read_all(path, found), {}
    if len(found := [p for p in paths if p.suffix.lower() == ".npz"]) == 1:
        from pipeline.data import npz

        return npz.read(found[0]), {}
    if in_classes:
        raise Problem(f"{path} has one class only, {in_classes[0].parent.name}. Add another.")
    raise Problem(f"{path} is not data that digitlab reads. Set data.source to {FORMS}.")


def _read_manifest(path: Path, base: Path) -> tuple[str, dict[str, Examples], Names]:
    from pipeline.data import fetch, manifest

    listed = manifest.load(path)
    cache = fetch.fetch(listed, base)
    source = {}
    for split, pair in listed.splits.items():
        images = idx.read_images(cache / pair.images.sha256)
        images = images.transpose(0, 2, 1) if listed.transposed else images
        labels = idx.read_labels(cache / pair.labels.sha256)
        if split == "train" and (first := listed.validation_first):
            source["validation"] = Examples(f"{path} (validation)", images[:first], labels[:first])
            images, labels = images[first:], labels[first:]
        source[split] = Examples(f"{path} ({split})", images, labels)
    values = sorted({int(label) for part in source.values() for label in set(part.labels.tolist())})
    if listed.classes and len(listed.classes) != len(values):
        raise Problem(
            f"{path} names {len(listed.classes)} classes, but its labels take {len(values)} "
            "values. List one name for each, in the labels' order."
        )
    return (
        listed.name,
        source,
        {str(v): str(n) for v, n in zip(values, listed.classes, strict=False)},
    )
