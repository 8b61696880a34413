"""Check that dvc.lock describes the result that lies beside it."""

import hashlib
from collections.abc import Iterator
from typing import Any

from pipeline import params, project
from pipeline.errors import Problem
from pipeline.results.result import Result
from pipeline.results.snapshot import Snapshot


def faults(snapshot: Snapshot, result: Result, retrained: Snapshot | None) -> Iterator[str]:
    """`retrained` is a project whose outputs/ should have the very same bytes, if there is one."""
    try:
        hashes, settings = _read(snapshot)
    except (Problem, TypeError, LookupError, AttributeError):
        yield "dvc.lock is missing or damaged."
        return

    for key, value in settings.items():
        used = result.provenance.params.get(key)
        if value != used:
            yield f"dvc.lock has {key} {value}, but the result was made with {used}."

    expected = _read(retrained)[0] if retrained else {}
    expected.pop(project.PREPARED_BY, None)  # other readers can give the same data set
    for name, content in result.files.items():
        md5 = hashlib.md5(content, usedforsecurity=False).hexdigest()
        expected[f"{project.RESULTS}/{name}"] = md5
    for path, md5 in expected.items():
        if hashes.get(path) != md5:
            yield f"dvc.lock has the wrong hash for {path}."


def _read(snapshot: Snapshot) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the hash of each output of the training stages, and their parameters."""
    stages = snapshot.read_yaml("dvc.lock")["stages"]
    hashes: dict[str, str] = {}
    settings: dict[str, Any] = {}
    for name in project.TRAINING_STAGES:
        hashes |= {output["path"]: output["md5"] for output in stages[name]["outs"]}
        settings |= params.flatten(stages[name].get("params", {}).get("params.yaml", {}))
    return hashes, settings
