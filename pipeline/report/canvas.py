"""Draw PNG pictures with Pillow, which finishes them before Matplotlib would have loaded."""

import base64
import io
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pipeline.files import Array
from pipeline.report import escapes

Colour = tuple[int, int, int]

BLUE = (31, 105, 180)
FAINT_BLUE = (166, 195, 225)
ORANGE = (217, 95, 2)
TEXT = (30, 35, 40)
MUTED = (100, 108, 118)
GRID = (226, 229, 233)


class Canvas:
    """A white picture. With `zoom`, it is drawn larger and shrunk, which smooths lines."""

    def __init__(self, width: int, height: int, zoom: int = 1) -> None:
        self._image = Image.new("RGB", (width * zoom, height * zoom), "white")
        self._pen = ImageDraw.Draw(self._image)
        self._zoom = zoom

    def text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: str = "lm",
        size: int = 13,
        colour: Colour = TEXT,
        max_width: float = 2000,
    ) -> None:
        font = _font(size * self._zoom)
        text = escapes.for_terminal(text[:200])
        while len(text) > 2 and font.getlength(text) > max_width * self._zoom:
            text = text[:-2] + "…"
        self._pen.text((x * self._zoom, y * self._zoom), text, colour, font, anchor)

    def wrapped(self, x: float, y: float, text: str, max_width: float, lines: int) -> None:
        """Draw small text, wrapped at any character. If it is too long, leave out its start."""
        size = 11
        font = _font(size * self._zoom)
        rows = [""]
        for char in escapes.for_terminal(text[-200:]):
            if font.getlength(rows[-1] + char) > max_width * self._zoom:
                rows.append("")
            rows[-1] += char
        if len(rows) > lines:
            rows = ["…", *rows[1 - lines :]]
        for number, row in enumerate(rows):
            self.text(x, y + 14 * number, row, size=size, colour=MUTED)

    def title(self, text: str, x: float = 16) -> None:
        self.text(x, 22, text, size=15)

    def line(self, points: Sequence[tuple[float, float]], colour: Colour, width: float = 1) -> None:
        scaled = [(x * self._zoom, y * self._zoom) for x, y in points]
        self._pen.line(scaled, colour, round(width * self._zoom), "curve")

    def dot(self, x: float, y: float, colour: Colour, radius: float) -> None:
        self._pen.circle((x * self._zoom, y * self._zoom), radius * self._zoom, colour)

    def paste(self, tile: Image.Image, x: int, y: int, side: int) -> None:
        """Centre the tile in a square. An enlarged tile keeps sharp pixels."""
        scale = side / max(tile.size)
        width, height = (max(1, round(length * scale)) for length in tile.size)
        method = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.HAMMING
        left = x + (side - width) // 2
        top = y + (side - height) // 2
        self._image.paste(tile.resize((width, height), method), (left, top))
        self._pen.rectangle((left, top, left + width, top + height), outline=GRID)

    def to_png(self) -> bytes:
        buffer = io.BytesIO()
        self._image.reduce(self._zoom).save(buffer, "PNG", compress_level=3)
        return buffer.getvalue()


def image_tile(image: Array) -> Image.Image:
    return Image.fromarray(np.asarray(image, np.uint8))


def data_uri(tile: Image.Image, kind: str = "png") -> str:
    buffer = io.BytesIO()
    tile.save(buffer, kind)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def signed_tile(values: Array) -> Image.Image:
    """Return a picture of values from -1 (orange) through 0 (white) to 1 (blue)."""
    colours = np.where(values[..., None] > 0, BLUE, ORANGE)
    return Image.fromarray((255 + (colours - 255) * np.abs(values)[..., None]).astype(np.uint8))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Load Matplotlib's DejaVu Sans, because Pillow's own font lacks accented letters."""
    path = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size, layout_engine=ImageFont.Layout.BASIC)
