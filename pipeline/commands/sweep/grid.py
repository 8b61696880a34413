"""From `KEY=V1,V2` arguments to validated recipes."""

import itertools
import math
from typing import Any

from pipeline import params
from pipeline.errors import Problem
from pipeline.params import Recipe

MAX_TRIALS = 10_000


def expand(base: Recipe, arguments: list[str]) -> tuple[list[str], list[Recipe]]:
    """The swept keys, and every distinct combination of their values."""
    axes = {}
    for argument in arguments:
        key, values = _parse_axis(argument, base)
        if key in axes:
            raise Problem(f"{key} is given twice. List all its values once.")
        axes[key] = values
    count = math.prod(map(len, axes.values()))
    if count > MAX_TRIALS:
        raise Problem(f"The grid has {count:,} trials, and the limit is {MAX_TRIALS:,}. Split it.")

    recipes = {}
    for combination in itertools.product(*axes.values()):
        settings = base.flat() | dict(zip(axes, combination, strict=True))
        recipe = params.validate(Recipe, params.nest(settings), "The grid")
        recipes[recipe.model_dump_json()] = recipe
    return list(axes), list(recipes.values())


def _parse_axis(argument: str, base: Recipe) -> tuple[str, list[Any]]:
    """The values are read as a YAML list, so each can be a list too: `[16,32],[32,64]`."""
    key, _, text = (part.strip() for part in argument.partition("="))
    if not all(value.strip() for value in text.split(",")) or text == "[]":
        raise Problem(f"{argument} lacks a value. Write KEY=V1,V2, as in train.steps=500,1000.")
    section, _, name = key.partition(".")
    if section not in ("model", "train") or not name:
        choices = ", ".join(key for key in base.flat() if not key.startswith("data."))
        raise Problem(f"{key} cannot be swept. Trials share their data; valid keys: {choices}.")

    values = params.read_yaml(f"[{text}]", argument)
    is_one_list = len(values) == 1 and isinstance(values[0], list)
    return key, values[0] if is_one_list else values
