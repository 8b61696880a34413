"""Format tables as text, Markdown or CSV."""

import csv
import io
from collections.abc import Sequence

from tabulate import tabulate

from pipeline.report import escapes

Rows = Sequence[Sequence[object]]

ESCAPES = {
    "text": escapes.for_terminal,
    "markdown": escapes.for_markdown,
    "csv": escapes.for_spreadsheet,
}


def render(headers: Sequence[str], rows: Rows, style: str) -> str:
    escape = ESCAPES[style]
    safe_rows = [[escape(str(cell)) for cell in row] for row in rows]
    return lay_out([escape(header) for header in headers], safe_rows, style)


def lay_out(headers: Sequence[str], rows: Rows, style: str) -> str:
    """Format a table whose cells are already escaped."""
    if style == "csv":
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows([headers, *rows])
        return buffer.getvalue().removesuffix("\n")
    layout = "github" if style == "markdown" else "simple"
    return tabulate(rows, headers, layout, disable_numparse=True)
