"""Galleries, a confusion matrix, learning curves and a dot plot, each as PNG bytes."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from pipeline.files import Array
from pipeline.report.canvas import BLUE, GRID, MUTED, ORANGE, Canvas, faint, signed_tile
from pipeline.training.output import mean_curve

COLOURS = (BLUE, ORANGE)  # of the base, and of the candidate
MAX_DRAWN_SEEDS = 20
CURVE_PANELS = (  # title, field, and what to multiply it by
    ("Training loss", "train_loss", 1),
    ("Validation loss", "validation_loss", 1),
    ("Validation accuracy, %", "validation_accuracy", 100),
)


def gallery(title: str, tiles: Sequence[tuple[Image.Image, str]]) -> bytes:
    """Ten tiles a row, each over a caption of up to three lines."""
    columns = 10
    side = 84
    cell_width = 96
    caption_lines = min(3, max((caption.count("\n") + 1 for _, caption in tiles), default=0))
    cell_height = side + 16 * caption_lines + 14

    canvas = Canvas(columns * cell_width + 20, 44 + cell_height * math.ceil(len(tiles) / columns))
    canvas.title(title)
    for position, (tile, caption) in enumerate(tiles):
        row, column = divmod(position, columns)
        x, y = 16 + column * cell_width, 44 + row * cell_height
        canvas.paste(tile, x, y, side)
        for number, line in enumerate(caption.split("\n")[:caption_lines]):
            line_y = y + side + 11 + 16 * number
            canvas.text(x + side / 2, line_y, line, "mm", 12, max_width=cell_width - 4)
    return canvas.to_png()


def named_gallery(title: str, tiles: Sequence[tuple[Image.Image, str, str]]) -> bytes:
    """Three tiles a row, each beside its caption and its name, which can be a long path."""
    columns = 3
    side = 84
    cell_width, cell_height = 320, side + 12
    text_width = cell_width - side - 20

    canvas = Canvas(columns * cell_width + 20, 44 + cell_height * math.ceil(len(tiles) / columns))
    canvas.title(title)
    for position, (tile, caption, name) in enumerate(tiles):
        row, column = divmod(position, columns)
        x, y = 16 + column * cell_width, 44 + row * cell_height
        canvas.paste(tile, x, y, side)
        for number, line in enumerate(caption.split("\n")[:2]):
            canvas.text(x + side + 8, y + 8 + 16 * number, line, max_width=text_width)
        canvas.wrapped(x + side + 8, y + 48, name, text_width, lines=3)
    return canvas.to_png()


def confusion(counts: Array, classes: list[str]) -> bytes:
    # About 520 pixels wide, but up to 1,000 where that keeps the cells large enough to name.
    smallest_cell = min(14, 1000 // len(classes))
    cell = int(np.clip(520 // len(classes), smallest_cell, 72))
    side = cell * len(classes)
    left = 24 + min(110, 8 * max(map(len, classes)))
    top = 66

    canvas = Canvas(max(left + side + 16, 540), top + side + 16)
    canvas.title("Test examples by true class (rows) and prediction (columns)")
    mistakes = counts * (1 - np.eye(len(classes)))
    shades = 0.3 * np.diag(counts.diagonal() > 0) - mistakes / max(1, mistakes.max())
    canvas.paste(signed_tile(shades), left, top, side)

    if cell >= 12:
        size = min(13, cell * 2 // 3)
        for label, name in enumerate(classes):
            middle = (label + 0.5) * cell
            canvas.text(left - 8, top + middle, name, "rm", size, max_width=left - 12)
            canvas.text(left + middle, top - 12, name, "mm", size, max_width=cell - 2)
    if cell >= 30:
        for row, column in np.argwhere(counts):
            x, y = left + (column + 0.5) * cell, top + (row + 0.5) * cell
            canvas.text(x, y, str(counts[row, column]), "mm", min(13, cell // 3))
    return canvas.to_png()


def learning_curves(results: Sequence[list[Array]], names: Sequence[str] = ()) -> bytes:
    """For one or two results, each with a curve for each seed."""
    canvas = Canvas(980, 310, zoom=2)
    for position, (title, field, factor) in enumerate(CURVE_PANELS):
        left = 56 + 322 * position
        canvas.title(title, left)
        _draw_panel(canvas, left, results, field, factor)

    legend = "By step. Faint lines are seeds, and bold ones their mean."
    canvas.text(56, 290, legend, size=12, colour=MUTED)
    for position, name in enumerate(names):
        canvas.dot(470 + 250 * position, 290, COLOURS[position], 5)
        canvas.text(482 + 250 * position, 290, name, max_width=220)
    return canvas.to_png()


def _draw_panel(
    canvas: Canvas, left: int, results: Sequence[list[Array]], field: str, factor: float
) -> None:
    right, top, bottom = left + 250, 44, 246
    every_point = np.concatenate([curve for curves in results for curve in curves])
    x_ticks = _ticks(0, float(every_point["step"].max()))
    y_ticks = _ticks(factor * every_point[field].min(), factor * every_point[field].max())
    for tick, y in zip(y_ticks, _place(y_ticks, y_ticks, bottom, top), strict=True):
        canvas.line([(left, y), (right, y)], GRID)
        canvas.text(left - 6, y, f"{tick:.4g}", "rm", 11, MUTED)
    for tick, x in zip(x_ticks, _place(x_ticks, x_ticks, left, right), strict=True):
        canvas.text(x, bottom + 14, f"{tick:g}", "mm", 11, MUTED)

    def points(curve: Array) -> list[tuple[float, float]]:
        xs = _place(curve["step"], x_ticks, left, right)
        return list(zip(xs, _place(factor * curve[field], y_ticks, bottom, top), strict=True))

    for result, curves in enumerate(results):
        for curve in curves[:MAX_DRAWN_SEEDS]:
            canvas.line(points(curve), faint(COLOURS[result]))
    for result, curves in enumerate(results):
        mean = points(mean_curve(curves))
        canvas.line(mean, COLOURS[result], 2.5)
        canvas.dot(*mean[-1], COLOURS[result], 3)


def seed_dots(title: str, names: Sequence[str], scores: Sequence[Array]) -> bytes:
    """One row for each of two results, with a dot for each seed and a bar at their mean."""
    left, right = 200, 950
    canvas = Canvas(980, 170, zoom=2)
    canvas.title(title)
    every_score = np.concatenate(scores)
    ticks = _ticks(every_score.min(), every_score.max())
    for tick, x in zip(ticks, _place(ticks, ticks, left, right), strict=True):
        canvas.line([(x, 44), (x, 140)], GRID)
        canvas.text(x, 154, f"{tick:.5g}", "mm", 11, MUTED)

    for name, values, colour, y in zip(names, scores, COLOURS, (68, 116), strict=True):
        xs = _place(values, ticks, left, right)
        canvas.text(16, y, name, colour=colour, max_width=170)
        canvas.line([(xs.mean(), y - 18), (xs.mean(), y + 18)], colour, 2)
        for rank, x in enumerate(np.sort(xs)):
            stagger = (0, -10, 10)[rank % 3]  # so that ties show
            canvas.dot(x, y + stagger, colour, 4.5)
    return canvas.to_png()


def _ticks(low: float, high: float) -> Array:
    """A few round numbers that span the range."""
    if high > low:
        rough_step = (high - low) / 5
    elif high:
        rough_step = abs(high) / 50
    else:
        rough_step = 1
    power = 10 ** np.floor(np.log10(rough_step))
    step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough_step * 0.999)
    first = np.floor(low / step)
    last = max(first + 1, np.ceil(high / step - 1e-9))
    return np.asarray(step * np.arange(first, last + 1))


def _place(values: Array, ticks: Array, start: float, end: float) -> Array:
    """Pixel positions on an axis that runs from its first tick to its last."""
    return np.asarray(np.interp(values, (ticks[0], ticks[-1]), (start, end)))
