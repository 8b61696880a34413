"""Load TensorFlow and MLflow sooner, by keeping them from loading what they will not use."""

import fnmatch
import gc
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

UNUSED_BY_KERAS = ("sklearn", "scipy", "matplotlib", "pandas")
UNUSED_BY_MLFLOW = ("sklearn", "scipy", "pandas", "pyarrow")
# Not "lite" or "distribute": real packages have those names too, and would take their places in
# `tf` if they loaded later.
SELDOM_USED_OF_TENSORFLOW = (
    "compat.v1.*",
    "compat.v2",
    "tpu",
    "feature_column",
    "__internal__.feature_column",
    "__internal__.distribute.combinations",
    "__internal__.distribute.multi_process_runner",
    "__internal__.test",
)


@contextmanager
def quick_tensorflow() -> Iterator[None]:
    seldom_used = [f"tensorflow._api.v2.{name}" for name in SELDOM_USED_OF_TENSORFLOW]
    with _collector_paused(), blocked(*UNUSED_BY_KERAS), _deferred(*seldom_used):
        yield


@contextmanager
def quick_mlflow() -> Iterator[None]:
    """For a block that only tracks runs. MLflow goes on importing as it works."""
    with blocked(*UNUSED_BY_MLFLOW), _deferred("mlflow.gateway"):
        yield


@contextmanager
def blocked(*names: str) -> Iterator[None]:
    """Make these optional libraries look absent until the block ends."""
    not_loaded = [name for name in names if name not in sys.modules]
    for name in not_loaded:
        sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        for name in not_loaded:
            del sys.modules[name]


@contextmanager
def _deferred(*patterns: str) -> Iterator[None]:
    """If the block imports one of these packages, its __init__.py runs only at its first use."""
    finder = _DeferringFinder(patterns)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _DeferringFinder:
    def __init__(self, patterns: Sequence[str]) -> None:
        self._names = re.compile("|".join(map(fnmatch.translate, patterns)))

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not self._names.match(name):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _DeferringLoader(name, spec.origin)
        return spec


class _DeferringLoader(SourceFileLoader):
    """Unlike importlib's LazyLoader, it lets a package's modules be imported without it."""

    def exec_module(self, module: ModuleType) -> None:
        def load_and_get(name: str) -> Any:
            if name.startswith("__") and name != "__all__":  # tools probe every module for these
                raise AttributeError(name)
            del vars(module)["__getattr__"]
            SourceFileLoader.exec_module(self, module)
            return getattr(module, name)

        vars(module)["__getattr__"] = load_and_get


@contextmanager
def _collector_paused() -> Iterator[None]:
    """For an import that makes a million objects, none of which is garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
