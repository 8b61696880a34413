"""Charts and galleries as PNG. Pillow draws them all in less time than Matplotlib takes to load."""

import io
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pipeline.console import printable
from pipeline.files import Array

Colour = tuple[int, int, int]
BLUE, ORANGE = (31, 105, 180), (217, 95, 2)
TEXT, MUTED, GRID = (30, 35, 40), (100, 108, 118), (226, 229, 233)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu: Pillow's own font lacks the accents that class names have."""
    path = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size, layout_engine=ImageFont.Layout.BASIC)


class Canvas:
    """A white picture. With `zoom`, it is drawn larger and shrunk, which smooths lines."""

    def __init__(self, width: int, height: int, zoom: int = 1) -> None:
        self.image = Image.new("RGB", (width * zoom, height * zoom), "white")
        self.pen, self.zoom = ImageDraw.Draw(self.image), zoom

    def text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: str = "lm",
        size: int = 13,
        colour: Colour = TEXT,
        room: float = 2000,
    ) -> None:
        font, text = _font(size * self.zoom), printable(text[:200])
        while len(text) > 2 and font.getlength(text) > room * self.zoom:
            text = text[:-2] + "…"
        self.pen.text((x * self.zoom, y * self.zoom), text, colour, font, anchor)

    def line(self, points: Sequence[tuple[float, float]], colour: Colour, width: float = 1) -> None:
        scaled = [(x * self.zoom, y * self.zoom) for x, y in points]
        self.pen.line(scaled, colour, round(width * self.zoom), "curve")

    def dot(self, x: float, y: float, colour: Colour, radius: float) -> None:
        self.pen.circle((x * self.zoom, y * self.zoom), radius * self.zoom, colour)

    def paste(self, tile: Image.Image, x: int, y: int, side: int) -> None:
        """Centre the tile in a square, with its pixels left sharp if it grows."""
        scale = side / max(tile.size)
        width, height = (max(1, round(n * scale)) for n in tile.size)
        method = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.HAMMING
        left, top = x + (side - width) // 2, y + (side - height) // 2
        self.image.paste(tile.resize((width, height), method), (left, top))
        self.pen.rectangle((left, top, left + width, top + height), outline=GRID)

    def png(self) -> bytes:
        buffer = io.BytesIO()
        self.image.reduce(self.zoom).save(buffer, "PNG", compress_level=3)
        return buffer.getvalue()


def ink(image: Array) -> Image.Image:
    return Image.fromarray(np.asarray(image, np.uint8))


def signed(values: Array) -> Image.Image:
    """From -1 (orange) through white to 1 (blue)."""
    colours = np.where(values[..., None] > 0, BLUE, ORANGE)
    return Image.fromarray((255 + (colours - 255) * np.abs(values)[..., None]).astype(np.uint8))


def gallery(title: str, tiles: Sequence[tuple[Image.Image, str]]) -> bytes:
    columns, side, pitch = 10, 84, 96
    lines = min(3, max((caption.count("\n") + 1 for _, caption in tiles), default=0))
    height = side + 16 * lines + 14
    canvas = Canvas(columns * pitch + 20, 44 + height * -(-len(tiles) // columns))
    canvas.text(16, 22, title, size=15)
    for position, (tile, caption) in enumerate(tiles):
        x, y = 16 + position % columns * pitch, 44 + position // columns * height
        canvas.paste(tile, x, y, side)
        for row, line in enumerate(caption.split("\n")[:lines]):
            canvas.text(x + side / 2, y + side + 11 + 16 * row, line, "mm", 12, room=pitch - 4)
    return canvas.png()


def confusion(counts: Array, classes: list[str]) -> bytes:
    cell = max(1, min(72, max(520 // len(classes), min(14, 1000 // len(classes)))))
    side = cell * len(classes)
    left, top = 24 + min(110, 8 * max(map(len, classes))), 66
    canvas = Canvas(max(left + side + 16, 540), top + side + 16)
    canvas.text(16, 22, "Test examples by true class (rows) and prediction (columns)", size=15)
    mistakes = counts * (1 - np.eye(len(classes)))
    shades = 0.3 * np.diag(counts.diagonal() > 0) - mistakes / max(1, mistakes.max())
    canvas.paste(signed(shades), left, top, side)
    size = min(13, cell * 2 // 3)
    for row, name in enumerate(classes if cell >= 12 else []):
        middle = (row + 0.5) * cell
        canvas.text(left - 8, top + middle, name, "rm", size, room=left - 12)
        canvas.text(left + middle, top - 12, name, "mm", size, room=cell - 2)
        for column in np.flatnonzero(counts[row]) if cell >= 30 else []:
            x = left + (column + 0.5) * cell
            canvas.text(x, top + middle, str(counts[row, column]), "mm", min(13, cell // 3))
    return canvas.png()


def curves(sides: Mapping[str, Array]) -> bytes:
    """Learning curves of one or two results: faint for each seed, and bold for the mean."""
    canvas = Canvas(980, 310, zoom=2)
    steps = ticks(0, max(float(side[..., 0].max()) for side in sides.values()))
    titles = ("Training loss", "Validation loss", "Validation accuracy, %")
    for panel, (title, factor) in enumerate(zip(titles, (1, 1, 100), strict=True)):
        left, right, top, bottom = 56 + 322 * panel, 306 + 322 * panel, 44, 246
        values = [side[..., panel + 1] * factor for side in sides.values()]
        levels = ticks(min(v.min() for v in values), max(v.max() for v in values))
        canvas.text(left, 22, title, size=15)
        for level, y in zip(levels, np.linspace(bottom, top, len(levels)), strict=True):
            canvas.line([(left, y), (right, y)], GRID)
            canvas.text(left - 6, y, f"{level:.4g}", "rm", 11, MUTED)
        for step, x in zip(steps, np.linspace(left, right, len(steps)), strict=True):
            canvas.text(x, bottom + 14, f"{step:g}", "mm", 11, MUTED)
        for bold in (False, True):
            for side, value, colour in zip(sides.values(), values, (BLUE, ORANGE), strict=False):
                xs = np.interp(side[0, :, 0], steps[[0, -1]], (left, right))
                for series in [value.mean(axis=0)] if bold else value[:20]:
                    points = list(
                        zip(xs, np.interp(series, levels[[0, -1]], (bottom, top)), strict=True)
                    )
                    canvas.line(points, colour if bold else _faint(colour), 2.5 if bold else 1)
                    if bold:
                        canvas.dot(*points[-1], colour, 3)
    legend = "By step. Faint lines are seeds, and bold ones their mean."
    canvas.text(56, 290, legend, size=12, colour=MUTED)
    for position, (name, colour) in enumerate(zip(sides, (BLUE, ORANGE), strict=False)):
        if name:
            canvas.dot(470 + 250 * position, 290, colour, 5)
            canvas.text(482 + 250 * position, 290, name, room=220)
    return canvas.png()


def ticks(low: float, high: float) -> Array:
    """A few round numbers that span the range."""
    rough = (high - low) / 5 or abs(high) / 50 or 1
    power = 10 ** np.floor(np.log10(rough))
    step = power * next(m for m in (1, 2, 5, 10) if m * power >= rough * 0.999)
    first = np.floor(low / step)
    spaced: Array = step * np.arange(first, max(first + 1, np.ceil(high / step - 1e-9)) + 1)
    return spaced


def _faint(colour: Colour) -> Colour:
    red, green, blue = (255 - (255 - channel) * 2 // 5 for channel in colour)
    return red, green, blue
