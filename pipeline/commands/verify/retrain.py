"""Train a result again through DVC, from its own code, parameters and data, in a scratch folder."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline import files, params, project
from pipeline.commands.init import command as init
from pipeline.errors import Problem
from pipeline.files import Files
from pipeline.refs.references import Reference
from pipeline.results import earlier, git, staleness
from pipeline.results.result import Result
from pipeline.results.snapshot import Snapshot
from pipeline.tracking import tags

SEARCHED_COMMITS = 200
DVC_CONFIG = b"[core]\nno_scm = true\ncheck_update = false\n"


def set_up(root: Path, reference: Reference, scratch: Path) -> Snapshot:
    levels_up = Path(reference.result.provenance.params["data.source"]).parts.count("..")
    folder = scratch.joinpath(*["project"] * (1 + levels_up))  # leaves room for ../data
    files.write(folder, {**_find_code(root, reference), ".dvc/config": DVC_CONFIG})
    _place_data(root, reference, folder)
    return Snapshot(folder)


def train(root: Path, copy: Snapshot, settings: dict[str, Any], name: str) -> Result:
    if settings.get("train.device") == "gpu":  # a CPU can check a GPU's result, within tolerance
        settings = settings | {"train.device": "auto"}
    files.write(copy.root, {"params.yaml": files.to_json(params.nest(settings))})  # JSON is YAML
    environment = {key: value for key, value in os.environ.items() if not key.startswith("DVC_")}
    environment |= {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")]),
        "DVC_ROOT": str(root),  # a relative mirror or cache starts from here
        "DVC_SITE_CACHE_DIR": str(copy.root / ".dvc" / "site"),
        "DVC_NO_ANALYTICS": "1",
        "DIGITLAB_CACHE_GB": "0",
        "DIGITLAB_RAY": "",  # a cluster's nodes would use their caches
    }
    command = [sys.executable, "-m", "dvc", "repro", "--no-run-cache", "evaluate"]
    if subprocess.run(
        command, cwd=copy.root, env=environment, stdout=subprocess.DEVNULL
    ).returncode:
        raise Problem(f"{name} could not be trained again. Fix the cause shown above.")
    return copy.read_result("the new training")


def _find_code(root: Path, reference: Reference) -> Files:
    """Return all the files that the training needs, except params.yaml and the data."""
    for snapshot in _likely_snapshots(root, reference):
        provenance = reference.result.provenance
        if staleness.holds(snapshot, reference.result):
            # The same result can come from other code, such as code with a new comment.
            provenance = snapshot.read_result(reference.name).provenance
        models = _find_models(snapshot, staleness.recorded_code(provenance, project.MODELS))
        if models is None:
            continue
        code = snapshot.read("pipeline", "dvc.yaml", ".dvcignore")
        pins = {project.PINS: b""} | snapshot.read(project.PINS)
        if project.is_clone(code.get("dvc.yaml", b"")):
            if not staleness.changed_package_code(snapshot, provenance):
                plan = _training_plan(snapshot.read_yaml("dvc.yaml"))
                return code | models | pins | {"dvc.yaml": plan}
        elif not project.holds_source(root):
            # The installed release stands in for the one that made the result.
            models = {**earlier.built_in_models(reference.result.format), **models}
            plan = _training_plan(init.installed_plan())
            return files.read(project.TEMPLATE, ".dvcignore") | models | pins | {"dvc.yaml": plan}
    raise Problem(
        f"{reference.name} was made from uncommitted code that no longer exists: neither the "
        "workspace nor a recent commit has it. If DVC tracks a file in models/, run `dvc pull`. "
        "Otherwise train again with `dvc repro`, and commit."
    )


def _find_models(snapshot: Snapshot, recorded: dict[str, str]) -> dict[str, bytes] | None:
    """Return the recorded files of models/, if the snapshot has them all.

    Git may lack large weights, or hold only a pointer to them. Those come from the workspace.
    """
    in_snapshot = snapshot.read(project.MODELS)
    models = {}
    for path, digest in recorded.items():
        content = in_snapshot.get(path)
        if content is None or files.sha256(content) != digest:
            content = Snapshot(snapshot.root).read(path).get(path)
        if content is None or files.sha256(content) != digest:
            return None
        models[path] = content
    return models


def _training_plan(plan: Any) -> bytes:
    """Return dvc.yaml without the log stage and the user's own stages."""
    wanted = ("package", *project.TRAINING_STAGES)
    stages = {name: stage for name, stage in plan["stages"].items() if name in wanted}
    return files.to_json({"stages": stages})


def _place_data(root: Path, reference: Reference, folder: Path) -> None:
    provenance = reference.result.provenance
    source, digest = provenance.params["data.source"], provenance.data.source_digest
    if staleness.source_digest(Snapshot(root), source) == digest:
        if not Path(source).is_absolute():
            link = Path(os.path.normpath(folder / source))
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to((root / source).resolve())
        return
    for snapshot in _likely_snapshots(root, reference):
        if snapshot.commit and staleness.source_digest(snapshot, source) == digest:
            files.write(folder, snapshot.read(source))
            return
    raise Problem(
        f"The data of {reference.name} is not available: {source} is missing or has changed. "
        "Restore it, with `dvc pull` if DVC tracks it."
    )


def _likely_snapshots(root: Path, reference: Reference) -> Iterator[Snapshot]:
    """Yield the places where the result's code and data might be, the likeliest first."""
    if isinstance(reference.place, Snapshot):
        yield reference.place
    else:
        commit = reference.place.data.tags.get(tags.COMMIT, "")
        if re.fullmatch("[0-9a-f]+", commit):
            yield Snapshot(root, commit)
    yield Snapshot(root)

    paths = ["pipeline", project.MODELS]
    source = os.path.relpath(root / reference.result.provenance.params["data.source"], root)
    if not source.startswith(".."):
        paths.append(source)
    for commit in git.commits_that_changed(root, paths, SEARCHED_COMMITS):
        yield Snapshot(root, commit)
