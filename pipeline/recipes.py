"""Write values into params.yaml, keeping its comments and layout."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pipeline import files, params
from pipeline.console import Problem


def use(root: Path, name: str) -> dict[str, tuple[Any, Any]]:
    recipes = {path.stem: path for path in sorted((root / "recipes").glob("*.yaml"))}
    if name not in recipes:
        raise Problem(f"There is no recipes/{name}.yaml. Valid choices: {', '.join(recipes)}.")
    where = f"recipes/{name}.yaml"
    recipe = params.validate(
        params.Recipe, params.read_yaml(recipes[name].read_bytes(), where), where
    )
    return apply(root, params.flatten(recipe.model_dump(exclude_unset=True)))


def apply(root: Path, values: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Set these dotted keys, unless the outcome would be invalid. Returns what changed."""
    content = (root / "params.yaml").read_bytes()
    current = params.read_yaml(content, "params.yaml")
    if not isinstance(current, dict) or not all(isinstance(s, dict) for s in current.values()):
        params.validate(params.Params, current, "params.yaml")  # says what is wrong with it
    before = params.flatten(current)
    changed = params.differences(before, before | values)
    params.validate(params.Params, current | params.nest(before | values), "params.yaml")

    yaml, text = YAML(), io.StringIO(newline="\r\n" if b"\r\n" in content else "\n")
    yaml.preserve_quotes, yaml.width = True, 1000
    yaml.representer.add_representer(
        type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    document = yaml.load(content.replace(b"\r\n", b"\n"))
    for section, keys in params.nest({key: values[key] for key in changed}).items():
        document.setdefault(section, {}).update(keys)
    yaml.dump(document, text)
    if changed:
        files.write(root, {"params.yaml": text.getvalue().encode()})
    return changed
