"""digitlab use: write a recipe into params.yaml."""

from pathlib import Path
from typing import Any

from pipeline import params
from pipeline.commands.edit_params import Changes, set_values
from pipeline.errors import Problem

KEYS_TO_RESET = ("data.size", "train.epochs", "train.patience", "train.augment", "train.threads")


def use(root: Path, name: str) -> Changes:
    paths = {path.stem: path for path in sorted((root / "recipes").glob("*.yaml"))}
    if name not in paths:
        raise Problem(f"There is no recipes/{name}.yaml. Valid choices: {', '.join(paths)}.")
    values = _read_recipe(paths[name])
    values = _undo_current_recipe(root, paths) | values
    # One model's arguments mean nothing to another.
    return set_values(root, values, drop_other_arguments="model.name" in values)


def _read_recipe(path: Path) -> dict[str, Any]:
    where = f"recipes/{path.name}"
    recipe = params.validate(params.Recipe, params.read_yaml(path.read_bytes(), where), where)
    return params.flatten(recipe.model_dump(exclude_unset=True))


def _undo_current_recipe(root: Path, recipes: dict[str, Path]) -> dict[str, Any]:
    """Return the defaults of the keys that still hold the current recipe's values.

    Otherwise, the data.size of `transfer` would stay after a change to another recipe.
    """
    try:
        current = params.load(root).flat()
        chosen = _read_recipe(recipes[current["model.name"]])
    except (Problem, KeyError):  # the file is invalid, or no recipe has the model's name
        return {}
    defaults = params.Recipe().flat()
    unchanged = [key for key in KEYS_TO_RESET if key in chosen and chosen[key] == current[key]]
    return {key: defaults[key] for key in unchanged}
