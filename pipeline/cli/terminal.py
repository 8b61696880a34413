"""Print answers to stdout, and notes and errors to stderr."""

import logging
import re
import sys

from pipeline.report import escapes


def show_lines(lines: list[str]) -> None:
    """Print lines, escaping any control characters in them."""
    for line in lines:
        print(escapes.for_terminal(line))


def note(message: str) -> None:
    from pipeline.progress import Bar

    without_passwords = re.sub(r"(?<=://)\S*@", "***@", message)
    lines = [escapes.for_terminal(line) for line in without_passwords.splitlines()]
    Bar.write("\n".join(lines), file=sys.stderr)  # above any progress bar


def show_log_as_notes() -> None:
    log = logging.getLogger("pipeline")
    log.setLevel(logging.INFO)
    log.addHandler(_NoteHandler())
    log.propagate = False


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())
