"""From `KEY=V1,V2` arguments to validated recipes."""

import itertools
from math import prod

from pipeline import params
from pipeline.console import Problem
from pipeline.params import Recipe

MAX_TRIALS = 10_000


def expand(base: Recipe, arguments: list[str]) -> tuple[list[str], list[Recipe]]:
    """The swept keys, and every distinct combination of their values."""
    axes = {}
    for argument in arguments:
        key, _, listed = (part.strip() for part in argument.partition("="))
        section, _, name = key.partition(".")
        if not all(values := [value.strip() for value in listed.strip("[]").split(",")]):
            raise Problem(f"{argument} lacks a value. Write KEY=V1,V2, as in train.steps=500,1000.")
        if section not in ("model", "train") or not name:
            choices = ", ".join(key for key in base.flat() if not key.startswith("data."))
            raise Problem(f"{key} cannot be swept. Trials share their data; valid keys: {choices}.")
        if key in axes:
            raise Problem(f"{key} is given twice. List all its values once.")
        axes[key] = [params.read_yaml(value, argument) for value in values]
    if (count := prod(map(len, axes.values()))) > MAX_TRIALS:
        raise Problem(f"The grid has {count:,} trials, and the limit is {MAX_TRIALS:,}. Split it.")
    settings = (
        base.flat() | dict(zip(axes, values, strict=True))
        for values in itertools.product(*axes.values())
    )
    recipes = (params.validate(Recipe, params.nest(flat), "The grid") for flat in settings)
    return list(axes), list(dict.fromkeys(recipes))
