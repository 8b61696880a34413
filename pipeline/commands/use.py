"""digitlab use: write values into params.yaml, keeping its comments and layout."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pipeline import files, params
from pipeline.errors import Problem

Changes = dict[str, tuple[Any, Any]]  # by dotted key: the old value and the new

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


def set_values(root: Path, values: dict[str, Any], drop_other_arguments: bool = False) -> Changes:
    """Set these dotted keys, unless the outcome would be invalid."""
    content = (root / "params.yaml").read_bytes()
    document = params.read_yaml(content, "params.yaml")
    try:
        old = params.flatten(document)
    except AttributeError:
        params.parse(document)  # says what is wrong with it
        raise
    new = dict(old)
    if drop_other_arguments:
        new = {key: value for key, value in old.items() if not key.startswith("model.")}
    new |= values
    params.parse(document | params.nest(new))

    changes = params.differences(old, new)
    if changes:
        files.write(root, {"params.yaml": _edited(content, changes)})
    return changes


def _edited(content: bytes, changes: Changes) -> bytes:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 1000
    yaml.representer.add_representer(type(None), _represent_null)
    document = yaml.load(content.replace(b"\r\n", b"\n"))
    for name, (_, value) in changes.items():
        section, _, key = name.partition(".")
        if document.get(section) is None:
            document[section] = {}
        if value is params.UNSET:
            del document[section][key]
        else:
            document[section][key] = value

    text = io.StringIO(newline="\r\n" if b"\r\n" in content else "\n")
    yaml.dump(document, text)
    return text.getvalue().encode()


def _represent_null(representer: Any, _: None) -> Any:
    """As `null`, where ruamel would leave the value blank."""
    return representer.represent_scalar("tag:yaml.org,2002:null", "null")
