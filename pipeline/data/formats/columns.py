"""Find which columns of a table hold its images, its labels and its splits."""

import math
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from pipeline.data.formats.frames import Frames, Row
from pipeline.data.labels import class_name, is_number, natural_order
from pipeline.data.names import split_named
from pipeline.data.pictures import is_picture
from pipeline.data.pixels import square_shape
from pipeline.errors import Problem, listing

LABEL_NAMES = ("label", "labels", "class", "target", "y", "digit", "category", "character")
SPLIT_NAMES = ("split", "set", "subset", "usage", "partition", "data set", "dataset")
INDEX_NAME = r"|unnamed: \d+(\.\d+)?|__index_level_\d+__|index|idx|id|image_?id|row|#"
FILE_NAME = r"(image|img|file|photo|picture)?[ _]?(s|id|name|path|code)?"
NUMBER_LIST = re.compile(r"[\s\[]*(-?[\d.]+([eE][-+]?\d+)?[\s,\[\]]+){3}")
MOSTLY = 0.8
NARROW = 16  # A table with more columns than this is first assumed to hold pixels.

Kind = Literal["pixels", "lists", "pictures", "file names"]


@dataclass(frozen=True)
class Layout:
    kind: Kind
    images: list[int]  # one column or, for pixels, all of them in reading order
    shape: tuple[int, int] | None = None  # for pixels
    # This is one column, the one-hot columns, or the candidates if `is_ambiguous`.
    labels: list[int] = field(default_factory=list)
    is_ambiguous: bool = False
    label_is_guessed: bool = False  # No header named the label column.
    split: int | None = None


def is_data(cell: str) -> bool:
    """Return whether this cell must be data, because no column would have it as a name."""
    return is_number(cell) or is_picture(cell.strip()) or NUMBER_LIST.match(cell) is not None


def is_header(row: Row) -> bool:
    """Return whether a row is mostly words, or is the column numbers that pandas writes."""
    cells = [cell.strip() for cell in row if cell.strip()]
    numbers = [cell for cell in cells if is_number(cell)]
    if any(is_data(cell) and not is_number(cell) for cell in cells):
        return False
    return 2 * len(numbers) <= len(cells) or _counts_up(numbers) or _names_files(cells[0])


def names_a_label(row: Row) -> bool:
    """Return whether a row is clearly the header of a narrow table, and not a title."""
    names = [cell.strip().lower() for cell in row]
    return (
        len(names) <= NARROW and any(map(_names_files, names)) and bool({*names} & {*LABEL_NAMES})
    )


def find(table: Frames, label_name: str | None, stems: Collection[str] = ()) -> Layout:
    """Find a table's layout. `label_name` is `data.label`, and `stems` are the pictures' stems."""
    if not table.sample:
        raise Problem(f"{table.path} holds no images: it has no rows. Add some, or remove it.")
    split = _find_split(table)
    columns = [column for column in range(table.width) if column != split]
    wanted = [c for c in columns if label_name and _is_named(table, c, [label_name.lower()])]
    candidates = [column for column in columns if column not in wanted]

    kind, column = _find_image_column(table, candidates, stems)
    others = [other for other in columns if other != column]
    if kind == "file names" and len(others) > NARROW and not _find_one_hot(table, others):
        kind = "pixels"  # The file names only record where each row came from.
    if kind == "pixels":
        layout = _find_pixel_layout(table, candidates, wanted)
    else:
        layout = _find_labels(table, Layout(kind, [column]), others, wanted)
    if label_name and not wanted:
        layout = replace(layout, labels=[], is_ambiguous=False, label_is_guessed=False)
    return replace(layout, split=split)


def _is_named(table: Frames, column: int, names: Collection[str]) -> bool:
    return table.header is not None and table.column_name(column).lower() in names


def _names_files(name: str) -> bool:
    return bool(name) and re.fullmatch(FILE_NAME, name.lower()) is not None


def _find_split(table: Frames) -> int | None:
    for column in range(table.width):
        if not _is_named(table, column, SPLIT_NAMES):
            continue
        if any(split_named(str(cell)) for cell in table.cells(column)):
            return column
    return None


def _find_image_column(
    table: Frames, columns: list[int], stems: Collection[str]
) -> tuple[Kind, int]:
    """Find the column that holds one image per cell. If there is none, the kind is "pixels"."""
    by_kind: dict[Kind, list[int]] = {"pictures": [], "lists": [], "file names": []}
    for column in columns:
        cells = table.cells(column)
        if not cells or _is_named(table, column, LABEL_NAMES):
            continue
        if isinstance(cells[0], bytes):
            by_kind["pictures"].append(column)
        elif _is_list_of_pixels(cells[0]):
            by_kind["lists"].append(column)
        elif is_picture(str(cells[0]).strip()) or _lists_stems(table, column, stems):
            by_kind["file names"].append(column)

    if stems and by_kind["file names"]:  # A list is then an annotation, such as a box.
        del by_kind["lists"]
    for kind, matches in by_kind.items():
        named = [column for column in matches if _names_files(table.column_name(column))]
        if kind == "file names":  # Prefer a path to a bare name, so take the longest.
            matches = sorted(named or matches, key=lambda c: -len(table.cells(c)[0]))[:1]
        elif len(named) == 1:
            matches = named
        if len(matches) > 1:
            rivals = listing([repr(table.column_name(column)) for column in matches], " or ")
            raise Problem(f"{table.path}: the images could be in {rivals}. Name one `image`.")
        if matches:
            return kind, matches[0]
    return "pixels", -1


def _is_list_of_pixels(cell: Any) -> bool:
    if isinstance(cell, np.ndarray):
        return cell.dtype.kind in "buif" and cell.size >= 4
    return NUMBER_LIST.match(cell) is not None


def _lists_stems(table: Frames, column: int, stems: Collection[str]) -> bool:
    """Return whether a column names pictures without their extensions, as Kaggle's `id` does."""
    # The numbers in a list of classes can match numbered files too.
    is_of_classes = re.fullmatch(r"class(es|[-_ ]?(names|dict|map))", table.path.stem.lower())
    if not stems or is_of_classes or not _names_files(table.column_name(column)):
        return False
    cells = [str(cell).strip().rpartition("/")[2] for cell in table.cells(column)]
    return 2 * sum(cell in stems for cell in cells) > len(cells)


def _find_labels(table: Frames, layout: Layout, columns: list[int], wanted: list[int]) -> Layout:
    """Find the labels among the other columns of a table that has one image per cell."""
    named = wanted or [column for column in columns if _is_named(table, column, LABEL_NAMES)]
    rest = [c for c in columns if not re.fullmatch(INDEX_NAME, table.column_name(c).lower())]
    if len(named) != 1 and table.header and (one_hot := _find_one_hot(table, rest)):
        return replace(layout, labels=one_hot)
    labels = named or [column for column in rest if not _names_files(table.column_name(column))]
    return replace(layout, labels=labels, is_ambiguous=len(labels) > 1)


def _find_one_hot(table: Frames, columns: list[int]) -> list[int]:
    """Return the columns that are one-hot in most rows. Faulty rows are reported later."""
    ones_per_row = np.zeros(len(table.sample))
    binary = []
    for column in columns:
        cells = [
            class_name(row[column]).lower() if column < len(row) else "" for row in table.sample
        ]
        if np.isin(cells, ["0", "1", "false", "true", ""]).mean() > MOSTLY and any(cells):
            binary.append(column)
            ones_per_row += np.isin(cells, ["1", "true"])
    return binary if len(binary) > 1 and np.mean(ones_per_row == 1) > MOSTLY else []


def _find_pixel_layout(table: Frames, columns: list[int], wanted: list[int]) -> Layout:
    where = str(table.path)
    if table.header is None:
        return _find_unnamed_layout(table, columns)
    names = {column: table.column_name(column).lower() for column in columns}
    names = {column: name for column, name in names.items() if not re.fullmatch(INDEX_NAME, name)}
    if not wanted and names and all(map(is_number, names.values())):  # Numbers are not real names.
        return _find_unnamed_layout(table, list(names))

    # pixel1 and pixel784 share the pattern pixel0. The most common pattern marks the pixels.
    patterns = {column: re.sub(r"\d+", "0", name) for column, name in names.items()}
    pixel_pattern = Counter(patterns.values()).most_common(1)[0][0] if names else ""
    others = [column for column in names if patterns[column] != pixel_pattern]
    labels = wanted or [column for column in names if names[column] in LABEL_NAMES] or others

    pixels = [c for c in names if patterns[c] == pixel_pattern and c not in labels]
    if len(pixels) < len(others):  # The pixels' names share no pattern.
        pixels = [column for column in names if column not in labels]
    else:
        pixels.sort(key=lambda column: natural_order(names[column]))
    if len(labels) > 1 and len(pixels) < 4:
        return Layout("pixels", [], labels=labels, is_ambiguous=True)

    shape = None
    if re.fullmatch(r"\D*0\D+0", pixel_pattern):
        shape = _grid_shape([names[column] for column in pixels])
    shape = shape or square_shape(where, len(pixels))
    return Layout("pixels", pixels, shape, labels, is_ambiguous=len(labels) > 1)


def _find_unnamed_layout(table: Frames, columns: list[int]) -> Layout:
    """Find the layout of unnamed columns: an optional index, an optional label, then pixels."""
    where = str(table.path)

    def cells(column: int) -> list[str]:
        return [class_name(cell) for cell in table.cells(column)]

    extra = len(columns) - math.isqrt(len(columns)) ** 2  # columns beyond a square image
    # A single extra column that counts up may be the labels 0 to 9, so an index needs more rows.
    min_index_rows = 11 if extra == 1 else 2
    if extra in (1, 2) and len(table.sample) >= min_index_rows and _counts_up(cells(columns[0])):
        columns = columns[1:]
        extra -= 1
    if not extra:
        return Layout("pixels", columns, square_shape(where, len(columns)))
    shape = square_shape(where, len(columns) - 1)
    check_label_is_first(where, cells(columns[0]), cells(columns[-1]))
    return Layout("pixels", columns[1:], shape, columns[:1], label_is_guessed=True)


def check_label_is_first(where: str, first: list[str], last: list[str]) -> None:
    """Refuse a table whose label seems to be last, which would leak it into the pixels."""
    if _could_be_labels(last) and not _could_be_labels(first):
        raise Problem(
            f"{where}: the label column is ambiguous. With no header it should be the first, but "
            "the last looks more like it. Add a header that names it `label`, or move it first."
        )


def _grid_shape(names: list[str]) -> tuple[int, int] | None:
    """Return the image shape that names such as 1x1, 1x2, ... fill, or None."""
    places = [re.findall(r"\d+", name) for name in names]
    if any(len(place) != 2 for place in places):
        return None
    height = len({row for row, _ in places})
    width = len({column for _, column in places})
    return (height, width) if height * width == len(names) else None


def _counts_up(cells: list[str]) -> bool:
    numbers = [str(number) for number in range(len(cells) + 1)]
    return cells in (numbers[:-1], numbers[1:])


def _could_be_labels(cells: list[str]) -> bool:
    """Return whether cells are words or small integers with few gaps, unlike a corner pixel."""
    counts = Counter(cell for cell in cells if cell)
    if not all(map(is_number, counts)):
        return not any(map(is_number, counts))
    if len(counts) < 2 or not all(cell.removeprefix("-").isdecimal() for cell in counts):
        return False
    has_few_gaps = max(map(int, counts)) < 2 * len(counts) + 8
    is_nearly_constant = max(counts.values()) >= 0.9 * len(cells)
    return has_few_gaps and not is_nearly_constant
