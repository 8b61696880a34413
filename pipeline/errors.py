"""The errors that users are meant to see. Any other exception is a bug of ours."""


class Problem(Exception):
    """Something that the user can mend. The message names the cause and the remedy."""


class Diverged(Problem):
    """The training loss became NaN or infinite."""


class BadArrays(Problem, ValueError):
    """An argument of `digitlab.compare` has a wrong shape or value."""


class UnusableResult(Problem):
    """A result is missing, stale or damaged. Training again mends it."""


class Damaged(UnusableResult):
    """A result's files are not the ones that were written."""


class UnusableBase(UnusableResult):
    """The unusable result is the base of a comparison, and the candidate is fine."""
