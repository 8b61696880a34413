"""Words that the stages and the reports share."""

from pipeline.data.dataset import Preparation


def describe_preparation(preparation: Preparation) -> str:
    height, width = preparation.size
    text = f"{height}x{width} {'colour' if preparation.is_colour else 'grey'}"
    if preparation.method == "handwriting":
        text += " handwriting"
    if preparation.white not in (1, 255):
        text += f", with {preparation.white:,} as white"
    return text


def no_better_than_guessing(score: float, guessing: float) -> str | None:
    """The end of a sentence about a model that has learned nothing of use."""
    if round(score, 9) > round(guessing, 9):
        return None
    scores = f"{score:.2%} against {guessing:.2%}"
    return f"is no better than always guessing the commonest class: {scores}"
