"""params.yaml, validated once into frozen types."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pipeline.console import Problem

Share = Annotated[float, Field(ge=0, lt=1)]
Text = Annotated[str, Field(min_length=1)]


class Strict(BaseModel):
    model_config = ConfigDict(
        frozen=True, strict=True, extra="forbid", allow_inf_nan=False, defer_build=True
    )


class Data(Strict):
    source: Text = "datasets/mnist.yaml"
    holdout: float = Field(default=0.1, gt=0, lt=0.5)


class Model(Strict):
    name: str = "softmax"

    @model_validator(mode="after")
    def _refuse_unknown(self) -> Self:
        # Read, not imported: a typo should not wait for TensorFlow to load.
        source = (Path(__file__).parent / "model" / "networks.py").read_text("utf-8")
        choices = re.findall(r"^def ([a-z]\w*)", source, re.MULTILINE)
        if self.name not in choices:
            raise ValueError(f"model.name is {self.name!r}. Valid choices: {', '.join(choices)}")
        return self


class Train(Strict):
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    learning_rate: float = Field(default=0.5, gt=0)
    schedule: Literal["constant", "cosine"] = "constant"
    momentum: Share = 0.0
    weight_decay: float = Field(default=0.0, ge=0)
    label_smoothing: Share = 0.0
    batch_size: int = Field(default=100, ge=1, le=100_000)
    steps: int = Field(default=1000, ge=1, le=10_000_000)
    seed: int = Field(default=0, ge=0, le=2**31)
    seeds: int = Field(default=5, ge=1, le=1000)
    device: Literal["auto", "cpu", "gpu"] = "auto"

    @model_validator(mode="after")
    def _refuse_unused(self) -> Self:
        for key, owner in (("momentum", "sgd"), ("weight_decay", "adamw")):
            if getattr(self, key) and self.optimizer != owner:
                raise ValueError(f"train.{key} needs train.optimizer: {owner}. Set it to 0")
        return self

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seed, self.seed + self.seeds))


class Tracking(Strict):
    experiment: str = Field(default="mnist", min_length=1, max_length=200)
    uri: Text | None = None


class Recipe(Strict):
    """The parameters that decide a result."""

    data: Data = Data()
    model: Model = Model()
    train: Train = Train()

    def flat(self) -> dict[str, Any]:
        return flatten(self.model_dump())


class Params(Recipe):
    tracking: Tracking = Tracking()


def flatten(sections: Any) -> dict[str, Any]:
    """The recipe's keys among these sections, under their dotted names."""
    return {
        f"{section}.{key}": value
        for section in Recipe.model_fields
        for key, value in sections.get(section, {}).items()
    }


def nest(flat: dict[str, Any]) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {}
    for name, value in flat.items():
        section, _, key = name.partition(".")
        sections.setdefault(section, {})[key] = value
    return sections


def differences(one: Mapping[str, Any], two: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    pairs = {key: (one.get(key), two.get(key)) for key in {**one, **two}}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


Schema = TypeVar("Schema", bound=BaseModel)


def load(root: Path) -> Params:
    values = read_yaml((root / "params.yaml").read_bytes(), "params.yaml")
    return validate(Params, values, "params.yaml")


def read_yaml(content: bytes | str, name: str) -> Any:
    """Read as DVC does, with YAML 1.2, in which `1e-3` is a number."""
    try:
        return YAML(typ="safe", pure=True).load(content)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{name}, line {mark.line + 1}" if mark else name
        cause = getattr(error, "problem", None) or "it is not UTF-8 text"
        raise Problem(f"{where}: {cause}. Mend the YAML there.") from error


def validate(schema: type[Schema], values: Any, name: str) -> Schema:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        faults = [_explain(schema, dict(fault)) for fault in error.errors()]
        raise Problem(f"{name}: " + "\n  ".join(faults)) from error


def _explain(schema: Any, fault: dict[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"])) or "the file"
    match fault["type"]:
        case "extra_forbidden":
            for part in fault["loc"][:-1]:
                field = getattr(schema, "model_fields", {}).get(part)
                schema = field.annotation if field else get_args(schema)[-1]
            choices = list(schema.model_fields)
            close = difflib.get_close_matches(str(fault["loc"][-1]), choices, n=1)
            guess = f" Did you mean {close[0]}?" if close else ""
            return f"{key} is not a known key.{guess} Valid keys: {', '.join(choices)}."
        case "missing":
            return f"{key} is missing. Add it."
        case "model_type":
            return f"{key} should hold `key: value` lines."
        case "value_error":
            return f"{fault['ctx']['error']}."
    return f"{key} is {fault['input']!r}, but {fault['msg'].replace('Input', 'it', 1)}."
