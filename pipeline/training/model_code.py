"""Run the project's own code in models/, and report its errors at the user's own line."""

import importlib
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pipeline import files, params, project
from pipeline.errors import Problem
from pipeline.files import Files

SIGNATURES = {"build": "def build(shape, classes)", "features": "def features(shape)"}
MODEL_REMEDY = "Fix the model, or its arguments under `model` in params.yaml."
MAX_CAUSE_LENGTH = 600


@dataclass(frozen=True)
class Functions:
    """A model file's functions, with their arguments from params.yaml filled in."""

    build: "partial[Any]"
    features: "partial[Any] | None" = None


@dataclass(frozen=True)
class ModelCode:
    """A private copy of the model's files, which an edit during training cannot reach."""

    root: Path  # holds models/, and nothing else

    def import_functions(self, model: params.Model) -> Functions:
        """Run the file again, so that no seed sees what an earlier one left in its globals."""
        self.forget_modules()
        module = importlib.import_module(f"{project.MODELS}.{model.name}")
        build, features = getattr(module, "build", None), getattr(module, "features", None)
        if not callable(build):
            raise Problem(f"{model.file} has no function `build`. Add one: {SIGNATURES['build']}.")
        # Other things may be named `features`, such as a list or a layer.
        if not inspect.isfunction(features):
            return Functions(*_with_arguments({"build": build}, model))
        return Functions(*_with_arguments({"build": build, "features": features}, model))

    def forget_modules(self) -> None:
        names = {path.stem for path in (self.root / project.MODELS).iterdir()}
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            is_sibling = top in names and str(self.root) in repr(module)
            if top == project.MODELS or is_sibling:
                del sys.modules[name]

    @contextmanager
    def errors_explained(self, model: params.Model) -> Iterator[None]:
        """Turn what the user's code raises, or what Keras raises about it, into a Problem."""
        try:
            yield
        except (Problem, CancelledError):
            raise
        except ConnectionError as error:  # the code is not at fault, so its lines are not shown
            raise Problem(f"{model.file}: {error}") from error
        except (Exception, SystemExit) as error:
            raise Problem(self._explain(error, model)) from error

    def _explain(self, error: BaseException, model: params.Model) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        cause = str(error)
        if isinstance(error, SyntaxError) and error.filename:
            frames.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
            cause = error.msg

        lines = [f"{model.file} could not be run."]
        for frame in frames:
            if Path(frame.filename).is_relative_to(self.root):
                lines.append(f"  {frame.filename}, line {frame.lineno}: {frame.line}")
        lines.append(f"{type(error).__name__}: {_clean_message(cause)}")
        if isinstance(error, FileNotFoundError):
            lines.append(
                "Keep each file that the model reads under models/, and write its name or its "
                "folder's name in the model's code or arguments. Training sees no other files."
            )
        elif isinstance(error, ModuleNotFoundError):
            lines.append("Install that library or, if it is your own code, move it into models/.")
        else:
            lines.append(MODEL_REMEDY)
        return "\n".join(lines).replace(f"{self.root}/", "")


@contextmanager
def importable(content: Files) -> Iterator[ModelCode]:
    """Let models/ be imported, and read by relative paths, as from the top of a project.

    The rest of the project is out of reach, since a result does not record it.
    """
    search_path, variables = list(sys.path), dict(os.environ)
    libraries = [entry for entry in search_path if Path(entry).resolve() != Path.cwd()]
    with files.scratch_copy({f"{project.MODELS}/__init__.py": b"", **content}) as root, chdir(root):
        code = ModelCode(root)
        sys.path[:] = [str(root), *libraries, str(root / project.MODELS)]
        try:
            yield code
        finally:
            code.forget_modules()
            sys.path[:] = search_path
            os.environ.clear()  # what one model file sets must not reach the next
            os.environ.update(variables)
            for folder in (root, root / project.MODELS):  # Python never drops these itself
                sys.path_importer_cache.pop(str(folder), None)


def _with_arguments(
    functions: dict[str, Callable[..., Any]], model: params.Model
) -> list["partial[Any]"]:
    """Each argument goes to the functions that name it. `build` may take the rest as **kwargs."""
    options = {name: _options(name, function, model) for name, function in functions.items()}
    known = [key for named in options.values() for key in named]
    parameters = inspect.signature(functions["build"]).parameters.values()
    others = [key for key in model.arguments if key not in known]
    if others and not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        message = params.unknown_key(f"model.{others[0]}", dict.fromkeys(["name", *known]))
        sources = " and ".join(f"`{name}`" for name in functions)
        raise Problem(f"{message} They come from {sources} in {model.file}.")

    options["build"] += others
    return [
        partial(
            function,
            **{key: model.arguments[key] for key in options[name] if key in model.arguments},
        )
        for name, function in functions.items()
    ]


def _options(name: str, function: Callable[..., Any], model: params.Model) -> list[str]:
    """Return the names of the function's arguments that params.yaml can set."""
    signature = inspect.signature(function)
    from_data = ("shape", "classes") if name == "build" else ("shape",)
    try:
        data_arguments = signature.bind_partial(*from_data).arguments
    except TypeError as error:
        raise Problem(f"In {model.file}, `{name}` should start as: {SIGNATURES[name]}.") from error

    options = []
    for key, parameter in signature.parameters.items():
        if key in data_arguments:
            if key in model.arguments:
                raise Problem(f"model.{key} cannot be set, because the data decides it. Remove it.")
        elif parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            if parameter.default is parameter.empty and key not in model.arguments:
                raise Problem(f"model.{key} is missing, and {model.file} needs it. Add it.")
            options.append(key)
    return options


def _clean_message(cause: str) -> str:
    """Remove the colour codes, blank lines and list of arguments from a Keras message."""
    cause = re.sub(r"\x1b\[\d+m", "", cause).partition("Arguments received by")[0]
    cause = "\n".join(line for line in cause.splitlines() if line.strip())
    return cause[:MAX_CAUSE_LENGTH]
