"""Fail a stage whose inputs were saved while it ran.

DVC hashes a stage's inputs only after the stage ends. It would file the old inputs' outputs under
the new inputs, in dvc.lock and in its run cache, and then call them up to date.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline import files, params
from pipeline.errors import Problem


@contextmanager
def steady(stage: str, read_inputs: Callable[[], dict[str, Any]]) -> Iterator[None]:
    """`read_inputs` gives the state of each input, by the name that a message should use."""
    before = read_inputs()
    yield
    changed = params.differences(before, read_inputs())
    if changed:
        raise Problem(
            f"{', '.join(changed)} changed while the {stage} stage ran, so its output is out of "
            "date. Run `dvc repro` again."
        )


def sizes_and_times(path: Path) -> dict[str, tuple[int, int]]:
    """Tells a save as digests would, at a cost that suits large data."""
    paths = [str(path)] if path.is_file() else [f"{path}/{name}" for name in files.list_names(path)]
    stats = {file: os.stat(file) for file in paths}
    return {file: (stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()}
