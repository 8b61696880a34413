"""Escape users' text for a terminal, Markdown or a spreadsheet."""

import html
import re


def for_terminal(text: str) -> str:
    """Escape the characters that would control a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def for_markdown(text: str) -> str:
    """Format a plain name as code, so that it cannot link or mention. Escape any other text."""
    is_figure = re.fullmatch(r"[-+]?[\d.]*%?", text)
    if is_figure:
        return text
    is_plain_name = re.fullmatch(r"\w[\w ./~^+\[\]-]*", text)
    if is_plain_name:
        return f"`{text}`"
    escaped = re.sub(r"[\\`*_{}\[\]()#+!|~$@:=-]", r"\\\g<0>", for_terminal(text))
    return html.escape(escaped, quote=False)


def for_spreadsheet(text: str) -> str:
    """Add a leading quote to a cell that a spreadsheet would run as a formula."""
    starts_a_formula = re.match(r"\s*[-=+@]|[\t\r]", text)
    is_number = re.fullmatch(r"[-+]?\d+(\.\d+)?", text)
    return f"'{text}" if starts_a_formula and not is_number else text
