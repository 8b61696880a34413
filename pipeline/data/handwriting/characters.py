"""Group a page's strokes into characters, and put those in reading order."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from pipeline.files import Array

MAX_STROKES = 5000  # A picture with more strokes is not writing.
MIN_PIXELS = 8  # A character must be this tall to be read.
CROWD = 4  # This many strokes of similar height establish the size of the writing.
# These are shares of a character's height.
SIDE_BY_SIDE = 0.6  # Strokes that both span this much of their joint height are two characters.
MAX_GAP = 0.3  # between a character and a smaller stroke of its own
MAX_BREAK = 0.1  # between two halves of one character, one above the other
MIN_HEIGHT = 0.4  # A separate mark that is shorter than this is a speck or a full stop.


@dataclass(frozen=True)
class Mark:
    """One stroke, or several that belong together."""

    strokes: tuple[int, ...]
    mass: float
    top: int
    bottom: int
    left: int
    right: int

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def box(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def overlap(self, other: Self) -> tuple[int, int]:
        """Return how many rows and columns both marks span. A gap counts as negative."""
        rows = min(self.bottom, other.bottom) - max(self.top, other.top)
        columns = min(self.right, other.right) - max(self.left, other.left)
        return rows, columns

    def joined(self, other: Self) -> "Mark":
        return Mark(
            self.strokes + other.strokes,
            self.mass + other.mass,
            min(self.top, other.top),
            max(self.bottom, other.bottom),
            min(self.left, other.left),
            max(self.right, other.right),
        )


def split(ink: Array) -> list[Array]:
    """Return each character's cropped ink, in reading order. Touching characters stay joined."""
    numbers, count = ndimage.label(ink > 0.15, np.ones((3, 3)))
    if not 0 < count <= MAX_STROKES:
        return []
    masses = np.bincount(numbers.ravel(), ink.ravel())
    strokes = [
        Mark((number,), masses[number], rows.start, rows.stop, columns.start, columns.stop)
        for number, (rows, columns) in enumerate(ndimage.find_objects(numbers), 1)
    ]
    strokes = [stroke for stroke in strokes if stroke.mass > 0.005 * masses[1:].max()]
    marks = _group(_without_clutter(strokes))

    usual = _median_mark(marks)
    characters = [
        mark
        for mark in marks
        if mark.height >= MIN_HEIGHT * usual.height and mark.mass >= 0.06 * usual.mass
    ]
    return [
        ink[mark.box] * np.isin(numbers[mark.box], mark.strokes)
        for mark in _in_reading_order(characters)
    ]


def _without_clutter(strokes: list[Mark]) -> list[Mark]:
    """Drop strokes far taller than the writing, such as a doodle, a fold or the paper's edge."""
    heights = sorted(stroke.height for stroke in strokes if stroke.height > MIN_PIXELS)
    if len(heights) <= CROWD:
        return strokes
    crowd = [stroke for stroke in strokes if stroke.height <= 3 * heights[-CROWD]]
    crowd_mass, all_mass = (sum(stroke.mass for stroke in group) for group in (crowd, strokes))
    return crowd if crowd_mass > all_mass / 2 else strokes


def _group(strokes: list[Mark]) -> list[Mark]:
    """Join each stroke, tallest first, to the nearest mark that it could be a part of."""
    marks: list[Mark] = []
    for stroke in sorted(strokes, key=lambda stroke: -stroke.height):
        owners = [mark for mark in marks if _could_be_part_of(stroke, mark)]
        if owners:
            owner = max(owners, key=lambda mark: sum(min(0, n) for n in mark.overlap(stroke)))
            marks[marks.index(owner)] = owner.joined(stroke)
        else:
            marks.append(stroke)
    return marks


def _could_be_part_of(stroke: Mark, mark: Mark) -> bool:
    rows, columns = mark.overlap(stroke)
    size = max(mark.height, min(mark.width, stroke.width))  # The strokes of = are wide, not tall.
    if -min(rows, columns) > MAX_GAP * size:
        return False
    is_small = stroke.height < SIDE_BY_SIDE * size
    is_in_line = columns > 0.8 * min(mark.width, stroke.width)
    if is_small:
        is_beside = columns < -MAX_BREAK * size and stroke.height >= MIN_HEIGHT * size
        return not is_beside
    if rows > 0.5 * stroke.height:  # They are on the same line of writing.
        return is_in_line and stroke.width < mark.width
    return columns > 0 and -rows <= MAX_BREAK * size


def _median_mark(marks: list[Mark]) -> Mark:
    """Return the mark of median height, weighted by ink so that specks do not count."""
    by_height = sorted(marks, key=lambda mark: mark.height)
    ink_so_far = np.cumsum([mark.mass for mark in by_height])
    return by_height[int(np.searchsorted(ink_so_far, ink_so_far[-1] / 2))]


def _in_reading_order(characters: list[Mark]) -> list[Mark]:
    """Sort by line, then from the left. Lines are built mark by mark, so they may slope."""
    lines: list[list[Mark]] = []

    def shared_height(line: list[Mark], character: Mark) -> float:
        return line[-1].overlap(character)[0] / min(line[-1].height, character.height)

    for character in sorted(characters, key=lambda mark: mark.left + mark.right):
        nearest = max(lines, key=lambda line: shared_height(line, character), default=None)
        if nearest and shared_height(nearest, character) > 0.3:
            nearest.append(character)
        else:
            lines.append([character])
    lines.sort(key=lambda line: line[0].top + line[0].bottom)
    return [character for line in lines for character in line]
