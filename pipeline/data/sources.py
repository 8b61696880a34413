"""From whatever `data.source` names to a Dataset.

Readers that need a slow library are imported only when the source calls for them.
"""

from pathlib import Path

from pipeline import files, project
from pipeline.data import handwriting, pictures, splits
from pipeline.data.dataset import Dataset, DatasetInfo, Origin, SplitInfo
from pipeline.data.examples import ClassNames, Splits
from pipeline.data.formats import idx, npz, picture_folders
from pipeline.errors import Problem
from pipeline.params import Data

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".pq")
FORMS = (
    "a manifest (.yaml), an .npz file, a table (.csv, .csv.gz, .parquet), or a folder of tables, "
    "of IDX files, or of pictures with one folder a class"
)
HANDWRITING_SAMPLE = 500  # training images that tell whether the data is handwriting


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(TABLE_SUFFIXES)


def prepare(settings: Data, root: Path) -> Dataset:
    path = root / settings.source
    if not path.exists():
        raise Problem(f"data.source is {settings.source}, which does not exist. Name {FORMS}.")
    if path.suffix.lower() in (".yaml", ".yml"):
        from pipeline.data.formats import published

        name, source, class_names = published.read(path, project.home(root))
    else:
        name = path.name
        source, class_names = _read_files(path)

    labels, selections = splits.arrange(source, settings.holdout)
    height, width = selections["train"].examples.image_shape
    images = {split: selection.images() for split, selection in selections.items()}
    digests = {split: selection.digest() for split, selection in selections.items()}
    sample = images["train"][:HANDWRITING_SAMPLE].reshape(-1, height, width)
    info = DatasetInfo(
        name=name,
        digest=files.combine(digests),
        source_digest=files.tree_digest(path),
        shape=(height, width),
        handwriting=handwriting.resembles_mnist(sample),
        classes=[class_names.get(label, label) for label in labels],
        splits={s: SplitInfo(count=len(images[s]), digest=digests[s]) for s in selections},
    )
    origin = Origin(info=info, settings=settings, code=project.code_digests("download"))
    return Dataset(origin, images, {split: selections[split].labels for split in selections})


def load_or_prepare(settings: Data, root: Path) -> Dataset:
    """What the download stage would give now, without writing to the workspace."""
    dataset = Dataset.try_load(root / project.DATASET)
    if (
        dataset
        and dataset.origin.settings == settings
        and dataset.origin.code == project.code_digests("download")
        and dataset.info.source_digest == files.tree_digest(root / settings.source)
    ):
        return dataset
    return prepare(settings, root)


def _read_files(source: Path) -> tuple[Splits, ClassNames]:
    paths = files.walk(source)

    in_subfolders = [path for path in paths if source not in (path, path.parent)]
    picture_paths = [path for path in in_subfolders if pictures.is_picture(path)]
    if len({path.parent for path in picture_paths}) > 1:
        return picture_folders.read(source, picture_paths), {}

    idx_paths = [path for path in paths if idx.is_idx(path)]
    if source.is_dir() and idx_paths:
        return idx.read_folder(source, idx_paths)

    table_paths = [path for path in paths if is_table(path)]
    if table_paths:
        from pipeline.data.formats import tables

        return tables.read_splits(source, table_paths), {}

    npz_paths = [path for path in paths if path.suffix.lower() == ".npz"]
    if len(npz_paths) == 1:
        return npz.read(npz_paths[0]), {}

    if picture_paths:
        raise Problem(f"{source} has one class only, {picture_paths[0].parent.name}. Add another.")
    raise Problem(f"{source} is not data that digitlab reads. Set data.source to {FORMS}.")
