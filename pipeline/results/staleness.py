"""A result is stale when one of the inputs in its Provenance has changed in the project.

Those are the parameters, the data, the model's files, digitlab's training code, and the versions
of TensorFlow, Keras and NumPy. All of them can be checked from Git alone, without TensorFlow.
"""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from pipeline import files, params, project
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem, listing
from pipeline.results import git
from pipeline.results.result import Result
from pipeline.results.snapshot import Snapshot
from pipeline.training import machine, model_files
from pipeline.training.provenance import Provenance, read_pins, training_libraries

LISTED_FILES = 3
LFS_POINTER = rb"version \S+git-lfs\S+\noid sha256:(\w{64})"


def holds(snapshot: Snapshot, result: Result) -> bool:
    """Return whether the snapshot has this result, and it is not stale there."""
    try:
        there = snapshot.read_result("the snapshot")
        is_same = there.weights == result.weights and there.fingerprint == result.fingerprint
        return is_same and not changes(snapshot, there.provenance)
    except Problem:
        return False


def changes(snapshot: Snapshot, provenance: Provenance) -> list[str]:
    """Say how the snapshot differs from what the result was made from."""
    differences = params.differences(
        params.with_defaults(provenance.params), _read_params(snapshot)
    )
    differences |= changed_libraries(snapshot, provenance)
    reasons = [f"{key} was {old} and is now {new}" for key, (old, new) in differences.items()]

    paths = changed_models(snapshot, provenance) + changed_package_code(snapshot, provenance)
    if paths:
        reasons.append(f"the code changed ({listing(paths, limit=LISTED_FILES)})")

    source = provenance.params["data.source"]
    digest = source_digest(snapshot, source)
    if digest not in (None, provenance.data.source_digest):
        reasons.append(f"the data changed ({source})")
    if digest and not reasons and _is_read_differently(snapshot, provenance):
        reasons.append(f"digitlab now reads {source} differently")
    return reasons


def changed_libraries(snapshot: Snapshot, provenance: Provenance) -> dict[str, tuple[str, str]]:
    """Compare with the pins and, in the workspace, also with the installed versions."""
    used = training_libraries(provenance.environment)
    changed = {}
    for library, pin in read_pins(snapshot.read(project.PINS)).items():
        # A result may be made without its pins installed, so only a pin that moved counts.
        pin_at_training = provenance.pins.get(library, pin)
        if pin not in (pin_at_training, used[library]):
            changed[library] = used[library], f"pinned to {pin}"
    if not snapshot.commit:
        changed |= params.differences(used, training_libraries(machine.environment()))
    return changed


def changed_models(snapshot: Snapshot, provenance: Provenance) -> list[str]:
    recorded = recorded_code(provenance, project.MODELS)
    content = snapshot.read(project.MODELS)
    content = {path: content[path] for path in content if not files.is_stray(path)}
    used = model_files.used_by(params.Model(**params.nest(provenance.params)["model"]), content)
    current = {path: _blob_digest(content[path]) for path in content if path in {*used, *recorded}}
    changed = params.differences(recorded, current)
    return [path for path in changed if path in current or not _is_outside_git(snapshot, path)]


def changed_package_code(snapshot: Snapshot, provenance: Provenance) -> list[str]:
    recorded = recorded_code(provenance, "pipeline")
    if project.is_clone(snapshot.read("dvc.yaml").get("dvc.yaml", b"")):
        current = files.digests(snapshot.read(*recorded))
    elif snapshot.commit:  # it does not say which release was installed
        return []
    else:
        current = project.code_digests("train")
    return [path for path, digest in recorded.items() if current.get(path) != digest]


def recorded_code(provenance: Provenance, folder: str) -> dict[str, str]:
    return {
        path: digest for path, digest in provenance.code.items() if path.startswith(f"{folder}/")
    }


def source_digest(snapshot: Snapshot, source: str) -> str | None:
    """Return the digest of a data source in this snapshot, or None if that cannot be known."""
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


def _is_read_differently(snapshot: Snapshot, provenance: Provenance) -> bool:
    """The data set's digest stands for the readers' code, so read again if that code changed."""
    if snapshot.commit:  # only `verify` can run a commit's readers
        return False
    root = snapshot.root
    settings = params.Data(**params.nest(provenance.params)["data"])
    dataset = Dataset.try_load(root / project.DATASET)
    if dataset is None or dataset.origin.settings != settings:
        return False
    if not project.has_same_readers(root):
        from pipeline.data import sources

        dataset = sources.prepare(settings, root)
    is_same_source = dataset.info.source_digest == provenance.data.source_digest
    return is_same_source and dataset.info.digest != provenance.data.digest


def _read_params(snapshot: Snapshot) -> dict[str, Any]:
    """Read them without validation, because another revision may know keys that this does not."""
    try:
        written = params.flatten(snapshot.read_yaml("params.yaml"))
    except AttributeError as error:
        raise Problem("params.yaml should hold sections of `key: value` lines.") from error
    return params.with_defaults(written)


def _is_outside_git(snapshot: Snapshot, path: str) -> bool:
    """Return whether a commit lacks this file because Git never held it, as with large weights."""
    if not snapshot.commit:
        return False
    pointers = [f"{place}.dvc" for place in (path, *PurePosixPath(path).parents)]
    return bool(snapshot.read(*pointers)) or git.is_ignored(snapshot.root, path)


def _moved_dvc_pointer(snapshot: Snapshot, source: str) -> str | None:
    """Return the new hash of data under `dvc add`, if it is not the one in dvc.lock."""
    try:
        added = snapshot.read_yaml(f"{source}.dvc")["outs"][0]["md5"]
        dependencies = snapshot.read_yaml("dvc.lock")["stages"]["download"]["deps"]
        locked = [dependency["md5"] for dependency in dependencies]
    except (TypeError, LookupError):
        return None
    return None if added in locked else str(added)


def _blob_digest(blob: bytes) -> str:
    """Return the SHA-256 of a file's content. A Git LFS pointer states it."""
    pointer = re.match(LFS_POINTER, blob)
    return pointer[1].decode() if pointer else files.sha256(blob)
