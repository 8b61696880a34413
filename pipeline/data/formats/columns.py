"""Which column of a table is the label, which are pixels, and what image they make."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from pipeline.data.names import class_name, is_number, natural_order
from pipeline.data.pixels import square_shape
from pipeline.errors import Problem

LABEL_NAMES = ("label", "labels", "class", "target", "y", "digit", "category", "character")
INDEX_NAME = r"|unnamed: \d+(\.\d+)?|__index_level_\d+__|index|idx|id|image_?id|row|#"
SAMPLE_ROWS = 200  # that a table's layout is judged from

Row = list[str]


@dataclass(frozen=True)
class Columns:
    label: int | None
    pixels: list[int]  # in reading order
    shape: tuple[int, int]
    label_is_guessed: bool = False  # no header named it


def is_header(row: Row) -> bool:
    """Mostly words, or the column numbers that pandas writes for want of names."""
    cells = [cell.strip() for cell in row if cell.strip()]
    numbers = [cell for cell in cells if is_number(cell)]
    return 2 * len(numbers) <= len(cells) or _counts_up(numbers)


def from_header(where: str, header: Row, sample: list[Row]) -> Columns:
    names = {column: name.strip().lower() for column, name in enumerate(header)}
    names = {column: name for column, name in names.items() if not re.fullmatch(INDEX_NAME, name)}
    if names and all(is_number(name) for name in names.values()):  # numbers name nothing
        return from_rows(where, sample, list(names))

    # pixel1 and pixel784 share the pattern pixel0. The commonest pattern is the pixels'.
    patterns = {column: re.sub(r"\d+", "0", name) for column, name in names.items()}
    pixel_pattern = Counter(patterns.values()).most_common(1)[0][0] if names else ""
    others = [column for column in names if patterns[column] != pixel_pattern]
    labels = [column for column in names if names[column] in LABEL_NAMES] or others
    if len(labels) > 1:
        candidates = " or ".join(repr(header[column]) for column in labels[:4])
        raise Problem(
            f"{where}: the label column is ambiguous, and could be {candidates}. "
            "Name one, and only one, `label`."
        )

    not_labels = [column for column in names if column not in labels]
    pixels = [column for column in not_labels if patterns[column] == pixel_pattern]
    if len(pixels) < len(others):  # each pixel has a name of its own
        pixels = not_labels
    else:
        pixels.sort(key=lambda column: natural_order(names[column]))

    shape = None
    if re.fullmatch(r"\D*0\D+0", pixel_pattern):
        shape = _grid_shape([names[column] for column in pixels])
    return Columns(labels[0] if labels else None, pixels, shape or square_shape(where, len(pixels)))


def from_rows(where: str, sample: list[Row], columns: list[int]) -> Columns:
    """Columns without names: an index perhaps, the label unless there is none, then pixels."""

    def cells(column: int) -> list[str]:
        return [class_name(row[column]) for row in sample if column < len(row)]

    extra = len(columns) - math.isqrt(len(columns)) ** 2  # columns beyond a square image
    # A lone extra column that counts up may be the labels 0 to 9, so that takes more rows to tell.
    rows_to_tell = 11 if extra == 1 else 2
    if extra in (1, 2) and len(sample) >= rows_to_tell and _counts_up(cells(columns[0])):
        columns = columns[1:]
        extra -= 1
    if not extra:
        return Columns(None, columns, square_shape(where, len(columns)))
    shape = square_shape(where, len(columns) - 1)
    check_label_is_first(where, cells(columns[0]), cells(columns[-1]))
    return Columns(columns[0], columns[1:], shape, label_is_guessed=True)


def check_label_is_first(where: str, first: list[str], last: list[str]) -> None:
    """Read the wrong way round, a corner pixel is the label, and the score is near perfect."""
    if _could_be_labels(last) and not _could_be_labels(first):
        raise Problem(
            f"{where}: the label column is ambiguous. With no header it should be the first, but "
            "the last looks more like it. Add a header that names it `label`, or move it first."
        )


def _grid_shape(names: list[str]) -> tuple[int, int] | None:
    """The image that names such as 1x1, 1x2, ... fill, if they fill one."""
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
    """Words, or small whole numbers with few gaps. A corner pixel is constant or scattered."""
    counts = Counter(cell for cell in cells if cell)
    if not all(map(is_number, counts)):
        return not any(map(is_number, counts))
    if len(counts) < 2 or not all(cell.isdecimal() for cell in counts):
        return False
    has_few_gaps = max(map(int, counts)) < 2 * len(counts) + 8
    is_nearly_constant = max(counts.values()) >= 0.9 * len(cells)
    return has_few_gaps and not is_nearly_constant
