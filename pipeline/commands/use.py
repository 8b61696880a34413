"""digitlab use: write a recipe into params.yaml."""

from pathlib import Path
from typing import Any

from pipeline import params
from pipeline.commands.edit_params import Changes, set_values
from pipeline.errors import Problem

__all__ = ["Changes", "set_values", "use"]

UNDONE = ("data.size", "train.epochs", "train.patience", "train.augment", "train.threads")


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
    """The default of each key that the recipe in use has set, and that is still as it set it.

    Otherwise the data.size of `transfer` would outlast it.
    """
    try:
        current = params.load(root).flat()
        chosen = _read_recipe(recipes[current["model.name"]])
    except (Problem, KeyError):  # nothing can be told, and `use` may be about to mend it
        return {}
    defaults = params.Recipe().flat()
    return {key: defaults[key] for key in UNDONE if key in chosen and chosen[key] == current[key]}
