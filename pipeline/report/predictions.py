"""Format the output of `digitlab predict` as a table or a picture."""

import math
from pathlib import PurePath

import numpy as np

from pipeline.report import tables
from pipeline.report.canvas import BLUE, MUTED, Canvas, image_tile
from pipeline.results.inputs import Classified

SHOWN_INPUTS = 48
SHOWN_CLASSES = 5


def table(classified: Classified, style: str) -> str:
    best = classified.probabilities.argmax(axis=1)
    columns = {
        "file": [item.file for item in classified.inputs],
        "row": [str(item.row or "") for item in classified.inputs],
        "character": [str(item.character or 1) for item in classified.inputs],
        "label": [classified.classes[label] for label in best],
        "probability": [f"{value:.4f}" for value in classified.probabilities.max(axis=1)],
    }
    if not any(columns["row"]):
        del columns["row"]
    if not any(item.character for item in classified.inputs):
        del columns["character"]
    return tables.render(list(columns), list(zip(*columns.values(), strict=True)), style)


def sheet(classified: Classified) -> bytes:
    """Draw each input, what the model saw, and its likeliest classes, in two columns."""
    inputs = classified.inputs[:SHOWN_INPUTS]
    side = 112
    cell_width, cell_height = 500, 152
    columns, rows = min(2, len(inputs)), math.ceil(len(inputs) / 2)
    canvas = Canvas(16 + cell_width * columns, 16 + cell_height * rows)

    for position, item in enumerate(inputs):
        row, column = divmod(position, 2)
        x, y = 16 + column * cell_width, 36 + row * cell_height
        title = PurePath(item.file).name
        if item.row:
            title += f", row {item.row}"
        if item.character:
            title += f", character {item.character}"
        canvas.text(x, y - 13, title, max_width=470)
        if item.thumbnail is not None:
            canvas.paste(image_tile(item.thumbnail), x, y, side)
        canvas.paste(image_tile(item.image), x + side + 8, y, side)

        probabilities = classified.probabilities[position]
        bar_start = x + 2 * side + 90
        for rank, label in enumerate(np.argsort(-probabilities)[:SHOWN_CLASSES]):
            middle = y + 12 + 22 * rank
            bar_end = bar_start + 1 + 110 * float(probabilities[label])
            canvas.text(bar_start - 8, middle, classified.classes[label], "rm", max_width=72)
            canvas.line([(bar_start, middle), (bar_end, middle)], BLUE, 14)
            canvas.text(bar_end + 6, middle, f"{probabilities[label]:.0%}", size=12, colour=MUTED)
    return canvas.to_png()
