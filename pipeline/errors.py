"""The errors that users are meant to see. Any other exception is a bug of ours."""


class Problem(Exception):
    """Something that the user can mend. The message names the cause and the remedy."""


class Diverged(Problem):
    """The training loss became NaN or infinite."""


class Damaged(Problem):
    """A result's files are not the ones that were written."""
