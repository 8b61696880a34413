"""Expand the listed values into a grid of validated recipes."""

import itertools
import math

from pipeline.errors import Problem
from pipeline.params import Recipe
from pipeline.tuning.axes import Axes, Range, with_values

MAX_TRIALS = 10_000


def expand(base: Recipe, axes: Axes) -> list[Recipe]:
    """Return each distinct recipe. A range gives its two ends, which validates a search."""
    lists = [axis.ends if isinstance(axis, Range) else axis for axis in axes.values()]
    count = math.prod(map(len, lists))
    if count > MAX_TRIALS:
        raise Problem(f"The grid has {count:,} trials, and the limit is {MAX_TRIALS:,}. Split it.")

    recipes = {}
    for combination in itertools.product(*lists):
        recipe = with_values(base, dict(zip(axes, combination, strict=True)))
        recipes[recipe.model_dump_json()] = recipe
    return list(recipes.values())
