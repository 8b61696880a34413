"""Write values into params.yaml, keeping its comments. `digitlab set` and `use` share this."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from pipeline import files, params
from pipeline.errors import Problem
from pipeline.tracking import secrets

Changes = dict[str, tuple[Any, Any]]  # the old and the new value, by dotted key


def set_values(root: Path, values: dict[str, Any], drop_other_arguments: bool = False) -> Changes:
    """Set these dotted keys and return the changes. If the outcome is invalid, write nothing."""
    content = (root / "params.yaml").read_bytes()
    document = params.read_yaml(content, "params.yaml")
    try:
        old = params.flatten(document, params.Params)
    except AttributeError:
        params.parse(document)  # raises an error that says what is wrong
        raise
    new = dict(old)
    if drop_other_arguments:
        new = {key: value for key, value in old.items() if not key.startswith("model.")}
    new |= values
    try:
        params.parse(document | params.nest(new))
    except Problem as problem:
        raise Problem(f"{problem}\nNothing was changed.") from problem

    changes = {}
    for key in old | new:
        before = old.get(key, params.UNSET)
        after = new.get(key, params.UNSET)
        if repr(before) != repr(after):  # 1 equals True and 1.0, but only one may be valid
            changes[key] = before, after
    if changes:
        files.write(root, {"params.yaml": _edited(content, changes)})
    if "tracking.uri" in changes:  # the changes are printed, and the old URI may hold a password
        before, after = changes["tracking.uri"]
        changes["tracking.uri"] = secrets.hidden(str(before), str(before)), after
    return changes


def _edited(content: bytes, changes: Changes) -> bytes:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 1000
    yaml.default_flow_style = None  # a new list goes on one line
    yaml.representer.add_representer(type(None), _represent_null)
    document = yaml.load(content.replace(b"\r\n", b"\n"))
    for name, (_, value) in changes.items():
        section, _, key = name.partition(".")
        if document.get(section) is None:
            document[section] = CommentedMap()
            document[section].fa.set_block_style()
        if value is params.UNSET:
            del document[section][key]
        else:
            document[section][key] = value

    text = io.StringIO(newline="\r\n" if b"\r\n" in content else "\n")
    yaml.dump(document, text)
    return text.getvalue().encode()


def _represent_null(representer: Any, _: None) -> Any:
    """Write `null`, where ruamel would leave the value blank."""
    return representer.represent_scalar("tag:yaml.org,2002:null", "null")
