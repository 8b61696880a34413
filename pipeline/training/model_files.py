"""Find the files of models/ that a model uses, by reading its code without running it.

Training sees only these files. So no other file can change a result, or make one stale.
"""

import ast
import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pipeline import files, params, project
from pipeline.errors import Problem
from pipeline.files import Files

# Code that calls one of these can reach a file without naming it.
CALLS_THAT_FIND_FILES = {
    *("__import__", "import_module", "iter_modules"),
    *("glob", "iglob", "rglob", "iterdir", "listdir", "scandir", "walk"),
}


def read(root: Path) -> Files:
    content = files.read(root, project.MODELS)
    if not content:
        raise Problem(
            "This project has no models/ folder. Restore it from Git or, if the project is from "
            "an earlier release, run `digitlab init --upgrade .`"
        )
    return content


def check_name(model: params.Model, content: Files) -> None:
    paths = [PurePosixPath(name) for name in content]
    choices = [path.stem for path in paths if path.suffix == ".py" and len(path.parts) == 2]
    choices = [name for name in choices if "." not in name and not name.startswith("_")]
    if model.name not in choices:
        raise Problem(
            f"model.name is {model.name!r}, but there is no {model.file}. "
            f"Add that file, or choose from: {', '.join(choices)}."
        )


def used_by(model: params.Model, content: Files) -> Files:
    """Return the model's own file, and each file that its arguments or a used file refer to."""
    used: set[str] = set()
    waiting = [*_imported(model.name, content), f"{project.MODELS}/__init__.py"]
    # JSON is also a Python expression, so the arguments can be searched as code is.
    waiting += _referred_to(json.dumps(list(model.arguments.values()), ensure_ascii=False), content)
    while waiting:
        path = waiting.pop()
        if path in used or path not in content:
            continue
        used.add(path)
        if path.endswith(".py"):
            waiting += _referred_to(content[path], content)
        # A commit holds a file that DVC tracks only as a pointer, to the file or to its folder.
        waiting += [f"{place}.dvc" for place in (path, *PurePosixPath(path).parents)]
    return {path: content[path] for path in sorted(used)}


def _referred_to(source: bytes | str, content: Files) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # training reports it, with its line
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                for alias in names:
                    yield from _imported(alias.name, content)
            case ast.ImportFrom(module, names):
                for alias in names:
                    yield from _imported(f"{module or ''}.{alias.name}", content)
            case ast.Constant(str(text)):
                yield from _named(text, content)
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name in CALLS_THAT_FIND_FILES:
                yield from content


def _imported(dotted_name: str, content: Files) -> Iterator[str]:
    """Yield the modules and packages that are named in an import, whatever folder they are in."""
    parts = dotted_name.split(".")
    for path in map(PurePosixPath, content):
        module = path.parent.name if path.stem == "__init__" else path.stem
        if path.suffix == ".py" and module in parts:
            yield str(path)


def _named(text: str, content: Files) -> Iterator[str]:
    """Yield the files that this text names, and those in a folder that it names.

    The start or the end of a name is enough, because that is all that f"{name}.npy" states.
    """
    parts = text.replace("\\", "/").rstrip("/").split("/")
    pieces = re.split(r"%\w|\{.*?\}", parts[-1])
    start, end = pieces[0], pieces[-1]
    for path in map(PurePosixPath, content):
        is_in_folder = "." not in end and set(parts) & set(path.parts[1:-1])
        has_end = "." in end and path.name.endswith(end)
        # "w" starts w_1 and w.npy, but not weights.npy. Modules are found by their imports.
        has_start = start and path.name.startswith(start) and path.suffix != ".py"
        splits_a_word = path.name[len(start) - 1 : len(start) + 1].isalpha() and path.name != start
        if is_in_folder or has_end or (has_start and not splits_a_word):
            yield str(path)
