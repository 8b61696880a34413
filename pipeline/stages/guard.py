"""Fail a stage whose inputs were saved while it ran.

DVC hashes a stage's inputs only after the stage ends. It would record the old inputs' outputs
under the new inputs, in dvc.lock and in its run cache, and then call them up to date.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pipeline import params
from pipeline.errors import Problem


@contextmanager
def fail_if_inputs_change(stage: str, read_inputs: Callable[[], dict[str, Any]]) -> Iterator[None]:
    """`read_inputs` returns the state of each input, under the name that a message should use."""
    before = read_inputs()
    yield
    changed = params.differences(before, read_inputs())
    if changed:
        raise Problem(
            f"{', '.join(changed)} changed while the {stage} stage ran, so its output is out of "
            "date. Run `dvc repro` again."
        )
