"""A result is stale when something beside it has changed that could change its numbers.

That is the parameters, the data, models/, digitlab's training code, and the versions of
TensorFlow, Keras and NumPy.
"""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from pipeline import files, params, project
from pipeline.errors import Problem, listing
from pipeline.results import git
from pipeline.results.result import Result
from pipeline.results.snapshot import Snapshot
from pipeline.training.provenance import Provenance, environment, read_pins, training_libraries

LISTED_FILES = 3
LFS_POINTER = rb"version \S+git-lfs\S+\noid sha256:(\w{64})"


def holds(snapshot: Snapshot, result: Result) -> bool:
    """Whether the snapshot has this result, and it is not stale there."""
    try:
        there = snapshot.read_result("the snapshot")
        is_same = there.weights == result.weights and there.fingerprint == result.fingerprint
        return is_same and not changes(snapshot, there.provenance)
    except Problem:
        return False


def changes(snapshot: Snapshot, provenance: Provenance) -> list[str]:
    """What differs here from what the result was made with, in words."""
    differences = params.differences(
        params.with_defaults(provenance.params), _read_params(snapshot)
    )
    differences |= changed_libraries(snapshot, provenance)
    reasons = [f"{key} was {old} and is now {new}" for key, (old, new) in differences.items()]

    paths = changed_models(snapshot, provenance) + changed_package_code(snapshot, provenance)
    if paths:
        reasons.append(f"the code changed ({listing(paths, limit=LISTED_FILES)})")

    source = provenance.params["data.source"]
    if source_digest(snapshot, source) not in (None, provenance.data.source_digest):
        reasons.append(f"the data changed ({source})")
    return reasons


def changed_libraries(snapshot: Snapshot, provenance: Provenance) -> dict[str, tuple[str, str]]:
    """A commit has only its pins to go by. The workspace also has what is installed."""
    used = training_libraries(provenance.environment)
    changed = {}
    for library, pin in read_pins(snapshot.read(project.PINS)).items():
        # A result may be made without its pins installed, so only a pin that moved counts.
        pin_at_training = provenance.pins.get(library, pin)
        if pin not in (pin_at_training, used[library]):
            changed[library] = used[library], f"pinned to {pin}"
    if not snapshot.commit:
        changed |= params.differences(used, training_libraries(environment()))
    return changed


def changed_models(snapshot: Snapshot, provenance: Provenance) -> list[str]:
    """The files under models/ that were added, removed or edited."""
    recorded = recorded_code(provenance, project.MODELS)
    if not recorded:  # format 1 had no models/
        return []
    if not snapshot.commit:
        paths = files.walk(snapshot.root / project.MODELS)
        current = {p.relative_to(snapshot.root).as_posix(): files.file_digest(p) for p in paths}
        return list(params.differences(recorded, current))

    content = snapshot.read(project.MODELS)
    current = {path: _blob_digest(content[path]) for path in content if not files.is_stray(path)}
    changed = params.differences(recorded, current)
    return [
        path for path in changed if path in current or not _is_outside_git(snapshot, path, current)
    ]


def changed_package_code(snapshot: Snapshot, provenance: Provenance) -> list[str]:
    """The files of digitlab's own training code that were removed or edited."""
    recorded = recorded_code(provenance, "pipeline")
    current = files.digests(snapshot.read(*recorded)) if recorded else {}
    if not current:  # the project runs the installed package
        if snapshot.commit:
            return []
        current = project.code_digests(*project.TRAINING_STAGES)
    return [path for path, digest in recorded.items() if current.get(path) != digest]


def recorded_code(provenance: Provenance, folder: str) -> dict[str, str]:
    return {
        path: digest for path, digest in provenance.code.items() if path.startswith(f"{folder}/")
    }


def source_digest(snapshot: Snapshot, source: str) -> str | None:
    """The digest of a data source as it is here, or None if that cannot be told."""
    if not snapshot.commit:
        path = snapshot.root / source
        return files.tree_digest(path) if path.exists() else None

    source = Path(os.path.relpath(snapshot.root / source, snapshot.root)).as_posix()
    content = snapshot.read(source)
    if not content:
        return _moved_dvc_pointer(snapshot, source)
    if source in content:
        return files.combine({".": _blob_digest(content[source])})

    ignored = [
        path for path in git.ignored_files(snapshot.root, source) if not files.is_stray(path)
    ]
    if ignored or any(path.endswith(".dvc") for path in content):
        return None  # Git holds only a part of the folder
    inside = {PurePosixPath(path).relative_to(source).as_posix(): content[path] for path in content}
    return files.combine({p: _blob_digest(inside[p]) for p in inside if not files.is_stray(p)})


def _read_params(snapshot: Snapshot) -> dict[str, Any]:
    """Read leniently: another revision may know keys that this one does not."""
    try:
        written = params.flatten(snapshot.read_yaml("params.yaml"))
    except AttributeError as error:
        raise Problem("params.yaml should hold sections of `key: value` lines.") from error
    return params.with_defaults(written)


def _is_outside_git(snapshot: Snapshot, path: str, in_git: dict[str, str]) -> bool:
    """Whether a commit lacks this file because Git never held it, as with large weights."""
    pointers = [f"{place}.dvc" for place in (path, *PurePosixPath(path).parents)]
    return any(pointer in in_git for pointer in pointers) or git.is_ignored(snapshot.root, path)


def _moved_dvc_pointer(snapshot: Snapshot, source: str) -> str | None:
    """For data under `dvc add`: its new hash, if that is not the one in dvc.lock."""
    try:
        added = snapshot.read_yaml(f"{source}.dvc")["outs"][0]["md5"]
        dependencies = snapshot.read_yaml("dvc.lock")["stages"]["download"]["deps"]
        locked = [dependency["md5"] for dependency in dependencies]
    except (TypeError, LookupError):
        return None
    return None if added in locked else str(added)


def _blob_digest(blob: bytes) -> str:
    """The SHA-256 of a file's content, which a Git LFS pointer states."""
    pointer = re.match(LFS_POINTER, blob)
    return pointer[1].decode() if pointer else files.sha256(blob)
