"""params.yaml, validated once into frozen types."""

import difflib
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)
from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import YAMLError

from pipeline.errors import Problem

# A name counts as a typo of a section's name if it is at least this similar, from 0 to 1.
TYPO_OF_A_SECTION = 0.8
TYPO_OF_A_MISSING_SECTION = 0.7

MAX_SIDE = 1024
MAX_STEPS = 10_000_000
MAX_THREADS = 256

Share = Annotated[float, Field(ge=0, lt=1)]
Text = Annotated[str, Field(min_length=1)]


class Strict(BaseModel):
    model_config = ConfigDict(
        frozen=True, strict=True, extra="forbid", allow_inf_nan=False, defer_build=True
    )


class Data(Strict):
    source: Text = "datasets/mnist.yaml"
    holdout: float = Field(default=0.1, gt=0, lt=0.5)
    size: int | str = "auto"
    colour: bool | Literal["auto"] = "auto"
    prepare: Literal["auto", "handwriting", "resize"] = "auto"
    label: Text | None = None

    @field_validator("size", mode="before")
    @classmethod
    def _check_size(cls, size: object) -> object:
        if size != "auto":
            _parse_size(size)
        return size

    @field_validator("colour", mode="before")
    @classmethod
    def _check_colour(cls, colour: object) -> object:
        if colour != "auto" and not isinstance(colour, bool):
            raise ValueError(f"data.colour is {colour!r}. Write auto, true or false")
        return colour

    @property
    def height_and_width(self) -> tuple[int, int] | None:
        return None if self.size == "auto" else _parse_size(self.size)


def _parse_size(size: object) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})(?: ?[xX×] ?(\d{1,9}))?", str(size))
    if match:
        height, width = int(match[1]), int(match[2] or match[1])
        if min(height, width) >= 2 and max(height, width) <= MAX_SIDE:
            return height, width
    raise ValueError(
        f"data.size is {size!r}. Write auto, a side such as 48, or a height and width such as "
        f"48x64, each from 2 to {MAX_SIDE:,}"
    )


class Model(Strict):
    """`name` chooses models/NAME.py, and every other key is an argument of its `build`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, JsonValue] = Field(init=False)

    name: Text = "softmax"

    @property
    def file(self) -> str:
        return f"models/{self.name}.py"

    @property
    def arguments(self) -> dict[str, JsonValue]:
        """Return them sorted by name, so that moving a line of params.yaml changes nothing."""
        return dict(sorted(self.__pydantic_extra__.items()))


class Train(Strict):
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    learning_rate: float = Field(default=0.5, gt=0)
    schedule: Literal["constant", "cosine"] = "constant"
    momentum: Share = 0.0
    weight_decay: float = Field(default=0.0, ge=0)
    label_smoothing: Share = 0.0
    class_weight: Literal["none", "balanced"] = "none"
    batch_size: int = Field(default=100, ge=1, le=100_000)
    steps: int = Field(default=1000, ge=1, le=MAX_STEPS)
    epochs: float | None = Field(default=None, gt=0, le=MAX_STEPS)
    patience: int | None = Field(default=None, ge=1)
    augment: Literal["none", "digits", "photos"] = "none"
    seed: int = Field(default=0, ge=0, le=2**31)
    seeds: int = Field(default=5, ge=1, le=1000)
    device: Literal["auto", "cpu", "gpu"] = "auto"
    threads: int = Field(default=1, ge=1, le=MAX_THREADS)

    @model_validator(mode="after")
    def _refuse_unused(self) -> Self:
        for key, optimizer in (("momentum", "sgd"), ("weight_decay", "adamw")):
            if getattr(self, key) and self.optimizer != optimizer:
                raise ValueError(f"train.{key} needs train.optimizer: {optimizer}. Set it to 0")
        return self

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seed, self.seed + self.seeds))


class ReviewRules(Strict):
    metric: Literal["accuracy", "balanced_accuracy"] = "accuracy"


class Tracking(Strict):
    experiment: str = Field(default="mnist", min_length=1, max_length=200)
    uri: Text | None = None


class Recipe(Strict):
    """The parameters that decide a result."""

    data: Data = Data()
    model: Model = Model()
    train: Train = Train()

    def flat(self) -> dict[str, Any]:
        model = {"name": self.model.name, **self.model.arguments}
        return flatten(self.model_dump() | {"model": model})


class Params(Recipe):
    review: ReviewRules = ReviewRules()
    tracking: Tracking = Tracking()


def load(root: Path) -> Params:
    return _parse_content((root / "params.yaml").read_bytes())


@lru_cache(maxsize=1)
def _parse_content(content: bytes) -> Params:
    return parse(read_yaml(content, "params.yaml"))


def parse(document: Any) -> Params:
    """Validate our sections of params.yaml. Any others belong to the user's own stages."""
    if not isinstance(document, dict):
        return validate(Params, document, "params.yaml")  # this says what is wrong with it
    ours = {}
    for name, section in document.items():
        if name in Params.model_fields:
            ours[name] = {} if section is None else section
        else:
            _refuse_mistake(str(name), document)
    return validate(Params, ours, "params.yaml")


def _refuse_mistake(name: str, document: Mapping[str, Any]) -> None:
    """Refuse a top-level key that looks like one of ours, misspelt or not indented."""
    for section, field in Params.model_fields.items():
        likeness = difflib.SequenceMatcher(None, name.lower(), section).ratio()
        is_missing = section in Recipe.model_fields and section not in document
        limit = TYPO_OF_A_MISSING_SECTION if is_missing else TYPO_OF_A_SECTION
        if likeness >= limit:
            raise Problem(
                f"params.yaml: {unknown_key(name, Params.model_fields)} "
                "Give a section of your own a name less like these."
            )
        keys = type(field.default).model_fields
        written = document.get(section) or {}
        if name in keys and isinstance(written, dict) and name not in written:
            raise Problem(
                f"params.yaml: {name} is outside `{section}`. Indent it under `{section}`. "
                f"If it is a key of your own, set {section}.{name} as well."
            )


def flatten(sections: Mapping[str, Any], schema: type[Recipe] = Recipe) -> dict[str, Any]:
    """Return the schema's keys among these sections, under their dotted names."""
    flat = {}
    for section in schema.model_fields:
        for key, value in (sections.get(section) or {}).items():
            flat[f"{section}.{key}"] = value
    return flat


def with_defaults(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in keys that were left out, or that an earlier release did not have."""
    return Recipe().flat() | dict(flat)


def nest(flat: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    sections: dict[str, dict[str, Any]] = {}
    for name, value in flat.items():
        section, _, key = name.partition(".")
        sections.setdefault(section, {})[key] = value
    return sections


class Unset:
    """Stands for a key that one side lacks. That is not None, which a key can be set to."""

    def __str__(self) -> str:
        return "not set"


UNSET = Unset()


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    pairs = {key: (old.get(key, UNSET), new.get(key, UNSET)) for key in {**old, **new}}
    return {key: (before, after) for key, (before, after) in pairs.items() if before != after}


class _Constructor(SafeConstructor):
    def construct_date(self, node: Any) -> Any:
        """Report a date such as 2025-02-30 as a YAML error, which has a line number."""
        try:
            return self.construct_yaml_timestamp(node)
        except ValueError as error:
            cause = f"{node.value} is not a date that exists, and needs quotes to be text"
            raise ConstructorError(problem=cause, problem_mark=node.start_mark) from error


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_date)


def read_yaml(content: bytes | str, name: str) -> Any:
    """Read as DVC does, with YAML 1.2, in which `1e-3` is a number."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        return yaml.load(content)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{name}, line {mark.line + 1}" if mark else name
        cause = getattr(error, "problem", None) or "it is not UTF-8 text"
        raise Problem(f"{where}: {cause}. Fix the YAML there.") from error


Schema = TypeVar("Schema", bound=BaseModel)


def validate(schema: type[Schema], values: Any, name: str) -> Schema:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        faults = [_explain(schema, dict(fault)) for fault in error.errors()]
        raise Problem(f"{name}: " + "\n  ".join(faults)) from error


def unknown_key(key: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    message = f"{key} is not a known key."
    for closest in difflib.get_close_matches(key.rpartition(".")[2].lower(), choices, n=1):
        message += f" Did you mean {closest}?"
    return f"{message} Valid keys: {', '.join(choices)}."


def _explain(schema: Any, fault: dict[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"])) or "the file"
    match fault["type"]:
        case "extra_forbidden":
            return unknown_key(key, _schema_at(schema, fault["loc"][:-1]).model_fields)
        case "missing":
            return f"{key} is missing. Add it."
        case "model_type":
            return f"{key} should hold `key: value` lines."
        case "value_error":
            return f"{fault['ctx']['error']}."
        case "invalid-json-value":
            return f"{key} is {fault['input']}. Give a number, a list, or text in quotes."
    return f"{key} is {fault['input']!r}, but {fault['msg'].replace('Input', 'it', 1)}."


def _schema_at(schema: Any, path: Iterable[str]) -> Any:
    for key in path:
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            schema = schema.model_fields[key].annotation
        else:  # a dict of schemas
            schema = get_args(schema)[-1]
    return schema
