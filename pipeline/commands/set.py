"""digitlab set: write KEY=VALUE arguments into params.yaml."""

import os
import re
from pathlib import Path

from pipeline import params
from pipeline.commands.edit_params import Changes, set_values
from pipeline.errors import Problem
from pipeline.tracking import local, secrets
from pipeline.training import model_files

TEXT_KEYS = ("data.source", "data.label", "model.name", "tracking.experiment", "tracking.uri")
# A number, true, false, null, a list, a mapping or a quoted string. Any other value is plain text.
YAML_VALUE = re.compile(r"""(?is)[-+]?\.?\d[\d_.]*(e[-+]?\d+)?|true|false|null|[\[{"'].*""")


def assign(root: Path, arguments: list[str]) -> Changes:
    keys = list(params.flatten(params.Params().model_dump(), params.Params))
    values = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not equals:
            shown = secrets.hidden(argument, argument)
            raise Problem(f"{shown} has no `=`. Write KEY=VALUE. Valid keys: {', '.join(keys)}.")
        if not text:
            raise Problem(f"{key}= has no value. Give one, or null.")
        if text == "None":  # that is how a change is printed
            text = "null"
        if key in TEXT_KEYS:
            values[key] = None if text == "null" else text
        elif key in keys or re.fullmatch(r"model\.\w+", key):
            values[key] = params.read_yaml(text, argument) if YAML_VALUE.fullmatch(text) else text
        else:
            raise Problem(_describe_unknown_key(key, keys))
    if name := values.get("model.name"):
        model_files.check_name(params.Model(name=name), model_files.read(root))
    if source := values.get("data.source"):
        values["data.source"] = os.path.expanduser(source)  # DVC does not expand ~
    if uri := values.get("tracking.uri"):
        _check_uri(uri)
    return set_values(root, values)


def _describe_unknown_key(key: str, keys: list[str]) -> str:
    """List the keys of the same section, or all the keys if there is no such section."""
    prefix = key.partition(".")[0] + "."
    in_section = [name.removeprefix(prefix) for name in keys if name.startswith(prefix)]
    return params.unknown_key(key, in_section or keys)


def _check_uri(uri: str) -> None:
    local.check_uri(uri)
    if secrets.has_password(uri):
        raise Problem(
            "tracking.uri must not hold a password, because params.yaml goes into Git. "
            "Put the whole URI in the environment variable MLFLOW_TRACKING_URI instead."
        )
