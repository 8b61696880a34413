"""The errors that users are meant to see. Any other exception is a bug of ours."""

from collections.abc import Sequence

MAX_FAULT_LINES = 1000


class Problem(Exception):
    """Something that the user can fix. The message names the cause and the remedy."""


class Diverged(Problem):
    """The training loss became NaN or infinite."""


class BadArrays(Problem, ValueError):
    """An argument of `digitlab.compare` has a wrong shape or value."""


class UnusableResult(Problem):
    """A result is missing, stale or damaged. Training again fixes it."""


class Damaged(UnusableResult):
    """A result's files are not the ones that were written."""


class UnusableBase(UnusableResult):
    """The unusable result is the base of a comparison, and the candidate is fine."""


def listing(items: Sequence[str], separator: str = ", ", limit: int = 5, total: int = 0) -> str:
    """List the first few items, and say how many more there are, out of `total` if given."""
    listed = items[:limit]
    rest = max(total, len(items)) - len(listed)
    text = separator.join(listed)
    return f"{text} and {rest:,} more" if rest else text


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def each_on_a_line(faults: Sequence[str]) -> str:
    """List faults that must all be fixed, so that one run shows them all."""
    lines = [f"  {fault}" for fault in faults[:MAX_FAULT_LINES]]
    if len(faults) > MAX_FAULT_LINES:
        lines.append(f"  and {len(faults) - MAX_FAULT_LINES:,} more")
    return "\n".join(lines)
