"""Tables for a terminal, Markdown and spreadsheets, in which users' text stays text."""

import csv
import html
import io
import re
from collections.abc import Callable, Sequence

from tabulate import tabulate

from pipeline.console import printable

Rows = Sequence[Sequence[object]]


def markdown(text: str) -> str:
    """Plain names become code, which links and mentions nothing. The rest is escaped."""
    if re.fullmatch(r"[-+]?[\d.]*%?", text):
        return text
    if re.fullmatch(r"\w[\w ./~^+-]*", text):
        return f"`{text}`"
    escaped = re.sub(r"[\\`*_{}\[\]()#+!|~$@:=-]", r"\\\g<0>", printable(text))
    return html.escape(escaped, quote=False)


def grid(headers: Sequence[str], rows: Rows, style: str) -> str:
    """Lay out cells that are already safe."""
    layout = "github" if style == "markdown" else "simple"
    return tabulate(rows, headers, layout, disable_numparse=True)


def render(headers: Sequence[str], rows: Rows, style: str) -> str:
    """`style` is text, markdown or csv."""
    escapes: dict[str, Callable[[str], str]] = {
        "text": printable,
        "markdown": markdown,
        "csv": _no_formula,
    }
    head, *body = ([escapes[style](str(cell)) for cell in row] for row in (headers, *rows))
    if style != "csv":
        return grid(head, body, style)
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([head, *body])
    return buffer.getvalue().removesuffix("\n")


def _no_formula(text: str) -> str:
    is_formula = re.match(r"\s*[-=+@]|[\t\r]", text) and not re.fullmatch(r"[-+]?\d+(\.\d+)?", text)
    return f"'{text}" if is_formula else text
