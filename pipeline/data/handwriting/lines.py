"""Remove the lines of ruled paper and of a form's boxes.

A printed line is straight. Either it is far longer than the writing is tall, or it has no free
end: it runs off the picture, or stops at another printed line.

Upright lines are found as level ones are, in the transposed picture.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pipeline.data.handwriting.strokes import pen_width
from pipeline.files import Array

MAX_SLOPE = 0.15  # about 8 degrees
MAX_LINES = 120  # The search follows at most this many in each direction.
MIN_LENGTH = 0.25  # as a share of the picture's shorter side
MAX_THICKNESS = 0.04  # as a share of its longer side
MAX_BEND = 0.012  # as a share of the line's length, because paper is seldom flat
LONGER = 2.5  # A line this many times longer than the writing's height is not writing.
DARKER = 1.4  # Ink that is this many times darker than a line shows through it.


@dataclass(frozen=True, eq=False)
class Line:
    is_upright: bool
    along: Array  # the columns that it covers, or the rows if it is upright
    across: Array  # the position of its middle at each of those
    thickness: float
    strength: float

    @property
    def points(self) -> Array:
        """Return the (row, column) of each point, in the shape (length, 2)."""
        pair = (self.along, self.across) if self.is_upright else (self.across, self.along)
        return np.column_stack(pair)

    @property
    def reach(self) -> int:
        """Return how far from its middle the line can darken the paper."""
        return round(self.thickness / 2 + 1.5)


def remove(ink: Array) -> Array:
    """Erase printed lines. `ink` is how much darker than the paper each pixel is, from 0 to 1."""
    grain = -float(np.quantile(ink, 0.05))
    is_marked = ink > max(0.12 * ink.max(), 3 * grain, 0.02)
    straight = _find(ink, is_marked, False) + _find(ink.T, is_marked.T, True)
    printed = _without_free_ends(straight, _longer_than_writing(straight, ink), ink.shape)
    if not printed:
        return ink

    rest = _erase(ink, printed)
    if _holds_only_scraps(rest, printed):
        return ink if _is_a_straight_character(printed, is_marked) else np.zeros_like(ink)
    own_strokes = _strokes_of_characters(printed, rest)
    if own_strokes:
        return _erase(ink, [line for line in printed if line not in own_strokes])
    return rest


def _find(ink: Array, is_marked: Array, is_upright: bool) -> list[Line]:
    """Find nearly level lines with a Hough transform over the pixels of thin marks."""
    height, width = ink.shape
    min_length = max(10, MIN_LENGTH * min(height, width))
    is_solid = ndimage.minimum_filter1d(is_marked, _max_thickness(ink) + 4, axis=0)
    is_thin = is_marked & ~ndimage.maximum_filter1d(is_solid, _max_thickness(ink) + 4, axis=0)
    stride = 1 + width // 400  # A sample of a wide picture's columns is enough.
    rows, columns = np.nonzero(is_thin[:, ::stride])
    columns = columns * stride
    steps = min(40, round(MAX_SLOPE * width / 2))
    slopes = np.arange(-steps, steps + 1) * MAX_SLOPE / max(1, steps)
    slopes = slopes[np.argsort(np.abs(slopes), kind="stable")]  # The most level slope wins a tie.
    margin = round(MAX_SLOPE * width) + 1
    offsets = height + 2 * margin

    def votes_of(chosen: Array) -> Array:
        starts = np.rint(rows[chosen] - slopes[:, None] * columns[chosen]).astype(int) + margin
        cells = starts + offsets * np.arange(len(slopes))[:, None]
        return np.bincount(cells.ravel(), minlength=len(slopes) * offsets)

    is_voting = np.ones(len(rows), bool)
    votes = votes_of(is_voting)
    lines = []
    for _ in range(MAX_LINES):
        best = int(votes.argmax())
        if votes[best] * stride < 0.7 * min_length:
            break
        slope, start = slopes[best // offsets], best % offsets - margin
        guess = start + slope * np.arange(width)
        followed = _follow(ink, is_marked, guess, min_length, is_upright)
        lines += followed

        is_spent = np.abs(rows - guess[columns]) <= 2
        for line in followed:
            middle = np.interp(columns, line.along, line.across, np.inf, np.inf)
            is_spent |= np.abs(rows - middle) <= line.reach + 1
        votes -= votes_of(is_spent & is_voting)
        is_voting &= ~is_spent
    return lines


def _follow(
    ink: Array, is_marked: Array, guess: Array, min_length: float, is_upright: bool
) -> list[Line]:
    """Return the lines along `guess`, a row per column. A row of boxes gives several lines."""
    columns = np.arange(ink.shape[1])
    near = round(max(1, MAX_BEND * len(columns) / 2))
    is_on = _band(is_marked, columns, guess, near).any(axis=0)
    marked = np.flatnonzero(is_on)
    max_gap = 2 + len(columns) // 100

    lines = []
    for run in np.split(marked, np.flatnonzero(np.diff(marked) > max_gap) + 1):
        if len(run) < min_length:
            continue
        along = np.arange(run[0], run[-1] + 1)
        line = _fit_line(ink, along, guess[along], near, is_upright)
        if line and line.thickness <= min(_max_thickness(ink), len(along) / 8):
            lines.append(line)
    return lines


def _max_thickness(ink: Array) -> int:
    return max(3, round(MAX_THICKNESS * int(max(ink.shape))))


def _fit_line(ink: Array, along: Array, guess: Array, near: int, is_upright: bool) -> Line | None:
    """Fit a line to the mark near the guess, or return None if the mark is not straight."""
    reach = _max_thickness(ink)
    band = _band(ink, along, guess, reach)
    peaks = band[reach - near : reach + near + 1].max(axis=0)
    strength = float(np.median(peaks))

    # In each column, take the run of dark pixels that holds the peak.
    runs, _ = ndimage.label(band > 0.4 * strength, [[0, 1, 0]] * 3)
    peak_rows = reach - near + band[reach - near : reach + near + 1].argmax(axis=0)
    weights = band * (runs > 0) * (runs == runs[peak_rows, np.arange(len(along))])
    thicknesses = np.count_nonzero(weights, axis=0)
    thickness = float(np.median(thicknesses))
    is_bare = (thicknesses > 0) & (thicknesses <= 1.3 * thickness + 1)  # No stroke crosses there.
    if is_bare.sum() < 0.5 * len(along):
        return None

    shifts = np.arange(-reach, reach + 1) @ weights[:, is_bare] / weights[:, is_bare].sum(axis=0)
    middles = np.rint(guess[is_bare]) + shifts
    curve = np.polynomial.Polynomial.fit(along[is_bare], middles, 2)
    misses = np.abs(curve(along[is_bare]) - middles)
    is_close = misses <= np.quantile(misses, 0.8)
    if is_close.sum() > 2:
        curve = np.polynomial.Polynomial.fit(along[is_bare][is_close], middles[is_close], 2)
    across = curve(along)
    bend = abs(across[len(along) // 2] - (across[0] + across[-1]) / 2)
    if np.median(misses) > 0.5 + 0.1 * thickness or bend > 1 + MAX_BEND * len(along):
        return None
    return Line(is_upright, along, across, thickness, strength)


def _band(image: Array, along: Array, across: Array, reach: int) -> Array:
    """Return the pixels within `reach` of a curve as (2 * reach + 1, length), padded with 0."""
    rows = np.rint(across).astype(int) + np.arange(-reach, reach + 1)[:, None]
    is_inside = (rows >= 0) & (rows < len(image))
    return np.asarray(image[rows.clip(0, len(image) - 1), along] * is_inside)


def _longer_than_writing(lines: list[Line], ink: Array) -> list[Line]:
    """Return lines far longer than the writing is tall. Upright ones alone could be tall 1s."""
    long = [line for line in lines if len(line.along) > 0.4 * ink.shape[not line.is_upright]]
    if all(line.is_upright for line in long):
        return []
    rest = _erase(ink, long)
    pieces, _ = ndimage.label(rest > 0.4 * rest.max(), np.ones((3, 3)))
    heights = np.array([rows.stop - rows.start for rows, _ in ndimage.find_objects(pieces)])
    if not len(heights):
        return []
    height = np.median(heights[pieces[pieces > 0] - 1])  # The median is weighted by ink.
    long = [line for line in long if 4 * line.thickness < height < len(line.along) / LONGER]
    return [] if all(line.is_upright for line in long) else long


def _without_free_ends(lines: list[Line], sure: list[Line], shape: tuple[int, ...]) -> list[Line]:
    """Drop lines with a free end, repeatedly, because dropping one can free another's end."""

    def is_held(line: Line, end: Array) -> bool:
        to_edges = np.minimum(end, np.array(shape) - 1 - end)  # up or down, and sideways
        axis = 0 if line.is_upright else 1
        slack = line.reach + 0.02 * shape[axis]
        if line in sure or to_edges[axis] <= slack or to_edges.min() <= line.reach + 1:
            return True
        others = [other for other in lines if other.is_upright != line.is_upright]
        return any(
            _look_alike(line, other) and np.abs(other.points - end).sum(axis=1).min() <= 2 * slack
            for other in others
        )

    while True:
        held = [line for line in lines if all(is_held(line, end) for end in line.points[[0, -1]])]
        if len(held) == len(lines):
            return held
        lines = held


def _look_alike(one: Line, other: Line) -> bool:
    """Return whether two lines match in darkness and thickness, as the sides of a box do."""
    weaker, stronger = sorted([one.strength, other.strength])
    thinner, thicker = sorted([one.thickness, other.thickness])
    return stronger < DARKER * weaker and thicker <= 1.3 * thinner + 1


def _erase(ink: Array, lines: list[Line]) -> Array:
    """Fill in each line from its two sides, which preserves a stroke that crosses it."""
    ink = ink.copy()
    for line in lines:
        view = ink.T if line.is_upright else ink
        overhang = np.arange(line.along[0] - line.reach, line.along[-1] + line.reach + 1)
        along = overhang[(overhang >= 0) & (overhang < view.shape[1])]
        across = np.interp(along, line.along, line.across)
        band = _band(view, along, across, line.reach + 1)
        bridge = np.linspace(band[0], band[-1], len(band))
        filled = np.where(band > DARKER * line.strength, band, np.minimum(band, bridge))

        rows = np.rint(across).astype(int) + np.arange(-line.reach - 1, line.reach + 2)[:, None]
        is_inside = (rows >= 0) & (rows < len(view))
        view[rows[is_inside], np.broadcast_to(along, rows.shape)[is_inside]] = filled[is_inside]
    return ink


def _holds_only_scraps(rest: Array, erased: list[Line]) -> bool:
    """Return whether all that remains is the dots that erasing leaves where lines cross or end."""
    strength = np.median([line.strength for line in erased])
    pieces, _ = ndimage.label(rest > min(0.4 * rest.max(), strength), np.ones((3, 3)))
    scrap_size = 2 * max(line.reach for line in erased) + 0.02 * max(rest.shape)
    return bool(rest.max() < 0.1 or all(size <= scrap_size for size in _sizes(pieces)))


def _sizes(pieces: Array) -> list[int]:
    """Return the longer side of each numbered piece."""
    return [max(side.stop - side.start for side in box) for box in ndimage.find_objects(pieces)]


def _strokes_of_characters(lines: list[Line], rest: Array) -> list[Line]:
    """Return the lines that are really strokes, such as the bar of a tightly cropped 7.

    Such a line looks like the pen, touches the rest of its character, and is not much longer.
    """
    is_ink = rest > 0.4 * rest.max()
    pen, pen_strength = pen_width(is_ink), np.quantile(rest[is_ink], 0.7)
    pieces, _ = ndimage.label(is_ink, np.ones((3, 3)))
    sizes = _sizes(pieces)

    def is_stroke(line: Line) -> bool:
        if line.thickness < 0.6 * pen or line.strength < 0.7 * pen_strength:
            return False
        view = pieces.T if line.is_upright else pieces
        touched = np.unique(_band(view, line.along, line.across, line.reach + 2))
        return any(len(line.along) < 1.5 * sizes[piece - 1] for piece in touched if piece)

    return [line for line in lines if is_stroke(line)]


def _is_a_straight_character(lines: list[Line], is_marked: Array) -> bool:
    """Return whether the lines alone form a tightly cropped 1, T or H, and not an empty form."""

    def crosses_the_middle(line: Line) -> bool:
        extent = is_marked.shape[1] if line.is_upright else is_marked.shape[0]
        return bool(0.25 < line.across.mean() / extent < 0.75)

    is_dark = min(line.strength for line in lines) > 0.5
    upright = sum(line.is_upright for line in lines)
    is_one_figure = upright == len(lines) == 1 or 0 < upright < len(lines)
    return is_dark and is_one_figure and len(lines) <= 4 and any(map(crosses_the_middle, lines))
