"""digitlab use: write values into params.yaml, keeping its comments and layout."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pipeline import files, params
from pipeline.errors import Problem

Changes = dict[str, tuple[Any, Any]]  # by dotted key: the old value and the new


def use(root: Path, name: str) -> Changes:
    paths = {path.stem: path for path in sorted((root / "recipes").glob("*.yaml"))}
    where = f"recipes/{name}.yaml"
    if name not in paths:
        raise Problem(f"There is no {where}. Valid choices: {', '.join(paths)}.")
    document = params.read_yaml(paths[name].read_bytes(), where)
    recipe = params.validate(params.Recipe, document, where)
    values = params.flatten(recipe.model_dump(exclude_unset=True))
    # One model's arguments mean nothing to another.
    return set_values(root, values, drop_other_arguments="model.name" in values)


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
