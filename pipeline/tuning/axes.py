"""Parse `KEY=V1,V2` and `KEY=LOW..HIGH` arguments into the values that each key can take."""

import itertools
import math
import re
from dataclasses import dataclass
from typing import Any

from pipeline import params
from pipeline.errors import Problem
from pipeline.params import Recipe

NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
RANGE = re.compile(rf"({NUMBER}) *\.\. *({NUMBER})")
WHOLE_NUMBER_KEYS = ("train.batch_size", "train.steps", "train.patience")
MAX_TRIALS = 10_000
LOG_RATIO = 10  # A range whose ends differ by at least this factor is searched on a log scale.


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    is_whole: bool

    @property
    def is_log(self) -> bool:
        return self.low > 0 and self.high >= LOG_RATIO * self.low

    @property
    def ends(self) -> list[float]:
        return [self.low, self.high]


Axes = dict[str, list[Any] | Range]


def parse(base: Recipe, arguments: list[str]) -> Axes:
    axes: Axes = {}
    for argument in arguments:
        key, _, text = (part.strip() for part in argument.partition("="))
        if not all(value.strip() for value in text.split(",")) or text == "[]":
            raise Problem(f"{argument} lacks a value. Write KEY=V1,V2, as in train.steps=500,1000.")
        section, _, name = key.partition(".")
        if section not in ("model", "train") or not name:
            choices = ", ".join(key for key in base.flat() if not key.startswith("data."))
            raise Problem(f"{key} cannot be swept. Trials share their data; valid keys: {choices}.")
        if key in axes:
            raise Problem(f"{key} is given twice. List all its values once.")
        axes[key] = _parse_range(key, text) if RANGE.search(text) else _parse_list(argument, text)

    if "train.steps" in axes and base.train.epochs and "train.epochs" not in axes:
        raise Problem("train.epochs is set, and replaces train.steps. Sweep train.epochs instead.")
    return axes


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


def with_values(base: Recipe, values: dict[str, Any]) -> Recipe:
    return params.validate(Recipe, params.nest(base.flat() | values), "The sweep")


def _parse_list(argument: str, text: str) -> list[Any]:
    """Parse the values as a YAML list, so that each can be a list too: `[16,32],[32,64]`."""
    values: list[Any] = params.read_yaml(f"[{text}]", argument)
    is_one_list = len(values) == 1 and isinstance(values[0], list)
    return values[0] if is_one_list else values


def _parse_range(key: str, text: str) -> Range:
    match = RANGE.fullmatch(text)
    if match is None or float(match[1]) >= float(match[2]):
        raise Problem(f"{key}={text} is not a range. Write LOW..HIGH, or list values with commas.")
    ends = match.groups()
    looks_whole = all(end.lstrip("+-").isdecimal() for end in ends)
    if looks_whole and (key in WHOLE_NUMBER_KEYS or key.startswith("model.")):
        return Range(int(ends[0]), int(ends[1]), is_whole=True)
    return Range(float(ends[0]), float(ends[1]), is_whole=False)
