"""Which column of a table is the label, which are pixels, and what image they make."""

import re
from collections import Counter
from dataclasses import dataclass
from math import isqrt

from pipeline.console import Problem
from pipeline.data.examples import class_name, is_number, natural, square

LABELS = ("label", "labels", "class", "target", "y", "digit", "category", "character")
INDEX = r"|unnamed: \d+(\.\d+)?|__index_level_\d+__|index|idx|id|image_?id|row|#"


@dataclass(frozen=True)
class Columns:
    label: int | None
    pixels: list[int]  # in reading order
    shape: tuple[int, int]
    is_guess: bool = False  # no header named the label


def is_header(row: list[str]) -> bool:
    """Mostly words, or the column numbers that pandas writes for want of names."""
    cells = [cell.strip() for cell in row if cell.strip()]
    numbers = [cell for cell in cells if is_number(cell)]
    return 2 * len(numbers) <= len(cells) or _counts_up(numbers)


def from_header(where: str, header: list[str]) -> Columns:
    names = {i: name.strip().lower() for i, name in enumerate(header)}
    names = {i: name for i, name in names.items() if not re.fullmatch(INDEX, name)}
    patterns = {i: re.sub(r"\d+", "0", name) for i, name in names.items()}
    usual = Counter(patterns.values()).most_common(1)[0][0] if names else ""
    others = [i for i in names if patterns[i] != usual]
    labels = [i for i in names if names[i] in LABELS] or others
    if len(labels) > 1:
        raise Problem(
            f"{where}: the label column is ambiguous, and could be "
            f"{' or '.join(repr(header[i]) for i in labels[:4])}. Name one, and only one, `label`."
        )
    pixels = [i for i in names if patterns[i] == usual and i not in labels]
    if len(pixels) < len(others):  # the pixels have names of their own
        pixels = [i for i in names if i not in labels]
    else:
        pixels.sort(key=lambda i: natural(names[i]))
    shape = None
    if re.fullmatch(r"\D*0\D+0", usual):  # 1x1, 1x2, ...
        places = zip(*(re.findall(r"\d+", names[i]) for i in pixels), strict=False)
        height, width = (len(set(axis)) for axis in places)
        shape = (height, width) if height * width == len(pixels) else None
    return Columns(labels[0] if labels else None, pixels, shape or square(where, len(pixels)))


def from_rows(where: str, rows: list[list[str]], columns: list[int]) -> Columns:
    """Columns without names: an index perhaps, the label unless there is none, then pixels."""

    def values(column: int) -> list[str]:
        return [class_name(row[column]) for row in rows if column < len(row)]

    spare = len(columns) - isqrt(len(columns)) ** 2
    if spare in (1, 2) and len(rows) > (10 if spare == 1 else 1) and _counts_up(values(columns[0])):
        columns, spare = columns[1:], spare - 1
    if not spare:
        return Columns(None, columns, square(where, len(columns)))
    shape = square(where, len(columns) - 1)
    check_label_is_first(where, values(columns[0]), values(columns[-1]))
    return Columns(columns[0], columns[1:], shape, is_guess=True)


def check_label_is_first(where: str, first: list[str], last: list[str]) -> None:
    """Read the wrong way round, a corner pixel is the label, and the score is near perfect."""
    if _could_be_labels(last) and not _could_be_labels(first):
        raise Problem(
            f"{where}: the label column is ambiguous. With no header it should be the first, but "
            "the last looks more like it. Add a header that names it `label`, or move it first."
        )


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(n + start) for n in range(len(cells))] for start in (0, 1))


def _could_be_labels(cells: list[str]) -> bool:
    """Words, or small whole numbers with few gaps. A corner pixel is constant or scattered."""
    counts = Counter(cell for cell in cells if cell)
    if not all(map(is_number, counts)):
        return not any(map(is_number, counts))
    if len(counts) < 2 or not all(cell.isdecimal() for cell in counts):
        return False
    return max(map(int, counts)) < 2 * len(counts) + 8 and max(counts.values()) < 0.9 * len(cells)
