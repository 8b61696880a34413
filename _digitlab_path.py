"""Import digitlab's `pipeline` package even if the user has a package of the same name."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

FOLDER = Path(__file__).parent


@contextmanager
def own_package_first() -> Iterator[None]:
    """Make `pipeline` mean digitlab's package within the block, and restore the user's after."""
    first_found = find_spec("pipeline")
    if first_found and first_found.origin == str(FOLDER / "pipeline" / "__init__.py"):
        yield
        return
    theirs = _take_modules()
    sys.path.insert(0, str(FOLDER))
    try:
        yield
    finally:
        sys.path.remove(str(FOLDER))
        _take_modules()
        sys.modules.update(theirs)


def _take_modules() -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == "pipeline"]
    return {name: sys.modules.pop(name) for name in names}
