"""Draw galleries, a confusion matrix and learning curves, each as PNG bytes."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from pipeline.files import Array
from pipeline.report import curves
from pipeline.report.canvas import BLUE, FAINT_BLUE, GRID, MUTED, Canvas, signed_tile
from pipeline.results.result import Result


def gallery(title: str, tiles: Sequence[tuple[Image.Image, str]]) -> bytes:
    """Draw ten tiles per row, each above its caption."""
    columns = 10
    side = 84
    cell_width, cell_height = 96, side + 30

    canvas = Canvas(columns * cell_width + 20, 44 + cell_height * math.ceil(len(tiles) / columns))
    canvas.title(title)
    for position, (tile, caption) in enumerate(tiles):
        row, column = divmod(position, columns)
        x, y = 16 + column * cell_width, 44 + row * cell_height
        canvas.paste(tile, x, y, side)
        canvas.text(x + side / 2, y + side + 11, caption, "mm", 12, max_width=cell_width - 4)
    return canvas.to_png()


def named_gallery(title: str, tiles: Sequence[tuple[Image.Image, str, str]]) -> bytes:
    """Draw three tiles per row, each beside its caption and its name, which can be a long path."""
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
    # The matrix is about 520 pixels wide, or up to 1,000 if the class names need the room.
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


def learning_curves(result: Result) -> bytes:
    canvas = Canvas(980, 310, zoom=2)
    for position, panel in enumerate(curves.panels([result])):
        _draw_panel(canvas, 56 + 322 * position, panel)
    canvas.text(56, 290, curves.legend([result]), size=12, colour=MUTED)
    return canvas.to_png()


def _draw_panel(canvas: Canvas, left: int, panel: curves.Panel) -> None:
    width, top, height = 250, 44, 202

    def at(x: float, y: float) -> tuple[float, float]:
        return left + width * x / 100, top + height * y / 100

    canvas.title(panel.title, left)
    for y, label in panel.y_ticks:
        canvas.line([at(0, y), at(100, y)], GRID)
        canvas.text(*at(-2.5, y), label, "rm", 11, MUTED)
    for x, label in panel.x_ticks:
        canvas.text(*at(x, 107), label, "mm", 11, MUTED)
    for line in panel.lines:
        points = [at(x, y) for x, y in line.points]
        if line.is_mean:
            canvas.line(points, BLUE, 2.5)
            canvas.dot(*points[-1], BLUE, 3)
        else:
            canvas.line(points, FAINT_BLUE)
