"""Detect which form a source has, and refuse one that has two.

The readers of tables need pandas, so they are imported only for a source that has a table.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pipeline.data.examples import Reading
from pipeline.data.formats import class_maps, idx, numpy_files, picture_folders, unsupported
from pipeline.data.pictures import is_picture
from pipeline.data.source_files import SourceFiles
from pipeline.errors import Problem, listing

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".pq")


@dataclass(frozen=True)
class Form:
    description: str
    names: list[str]  # of its files
    is_data: bool  # False if the files look more like a data set's by-products
    read: Callable[[], Reading]


def is_table(name: str) -> bool:
    return name.lower().endswith(TABLE_SUFFIXES)


def read(source: SourceFiles, label_column: str | None) -> Reading:
    forms = [form for form in _forms(source, label_column) if form.names]
    likely = [form for form in forms if form.is_data]
    if len(likely) > 1:
        readings = ", or as ".join(form.description for form in likely)
        raise Problem(
            f"{source.path} can be read as {readings}. Set data.source to the one that you mean, "
            "or move the other out."
        )
    if not likely:
        _refuse_other_formats(source, forms)

    form = (likely or forms)[0]
    used = set(form.names)
    unused = [name for name in source.names if name not in used and not class_maps.is_map(name)]
    source.skip(unused, "not part of the data")
    return form.read()


def _forms(source: SourceFiles, label_column: str | None) -> list[Form]:
    pictures, tables, arrays, idx_files = [], [], [], []
    for name in source.names:
        if is_picture(name):
            pictures.append(name)
        elif is_table(name) and not class_maps.is_map(name):
            tables.append(name)
        elif numpy_files.is_numpy(name):
            arrays.append(name)
        elif idx.is_idx(name):
            idx_files.append(name)
    for name in (*tables, *arrays, *idx_files):
        unsupported.refuse_placeholder(source.locate(name))

    folders = list(dict.fromkeys(name.rpartition("/")[0] or "." for name in pictures))
    picture_form = Form(
        f"the pictures in {listing(folders, limit=3)}",
        pictures,
        picture_folders.could_have_labels(pictures),
        partial(picture_folders.read, source, pictures),
    )
    other_forms = [
        Form(
            f"the arrays in {listing(arrays, limit=3)}",
            arrays,
            numpy_files.hold_images(source, arrays),
            partial(numpy_files.read, source, arrays),
        ),
        Form(
            f"the IDX files {listing(idx_files, limit=3)}",
            idx_files,
            any(idx.has_header(source.locate(name)) for name in idx_files),
            partial(idx.read, source, idx_files),
        ),
    ]
    if not tables:
        return [*other_forms, picture_form]
    return [*_with_tables(source, tables, picture_form, label_column), *other_forms]


def _with_tables(
    source: SourceFiles, names: list[str], picture_form: Form, label_column: str | None
) -> list[Form]:
    """Return the possible forms. A table either holds images, or labels the pictures beside it."""
    from pipeline.data.formats import listings, tables

    pictures = picture_form.names
    with_images, with_file_names = tables.classify_tables(source, names, pictures, label_column)
    if with_file_names:
        read_listed = partial(listings.read, source, with_file_names, pictures, label_column)
        description = f"the pictures that {listing(with_file_names, limit=3)} lists"
        picture_form = Form(description, with_file_names + pictures, True, read_listed)

    # If there is nothing else to read, read the tables, so that the error says what they lack.
    names = with_images or ([] if pictures or with_file_names else names)
    read_tables = partial(tables.read_splits, source, names, label_column)
    description = f"the rows of {listing(names, limit=3)}"
    return [Form(description, names, bool(with_images), read_tables), picture_form]


def _refuse_other_formats(source: SourceFiles, forms: list[Form]) -> None:
    """Name an unsupported format if most files have it. Otherwise a reader's error is clearer."""
    ours = {name for form in forms for name in form.names}
    others = [name for name in source.names if name not in ours]
    known = unsupported.describe(others)
    if known and (len(others) >= len(ours) or "labels" in known[0].lower()):
        name, kind, remedy = known
        raise Problem(f"{source.locate(name)} is {kind}. {remedy}.")
    if not forms:
        if source.path.is_file():
            unsupported.refuse_placeholder(source.path)
        fault = "is not data that digitlab reads" if source.names else "is empty"
        raise Problem(f"{source.path} {fault}. Set data.source to {unsupported.FORMS}.")
