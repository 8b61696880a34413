"""Write a new project's files, or bring an old project's up to date."""

import io
import logging
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pipeline import files, params, project
from pipeline.commands import edit_params
from pipeline.commands.init import workflow
from pipeline.errors import Problem
from pipeline.results import git

COPIED = ("params.yaml", "datasets", "models", "recipes", ".dvc/config", ".dvc/.gitignore")
RULE_FILES = (".gitignore", ".gitattributes", ".dvcignore")  # one rule per line
SHIPPED_WITH_MODELS = ("models", "recipes/deep.yaml", "recipes/transfer.yaml")
# Some stages of earlier releases listed these, and no longer should.
REMOVED_ENTRIES = (("params", "tracking"), ("deps", project.PACKAGE_LOCK))

log = logging.getLogger(__name__)


def init(folder: Path) -> None:
    taken = [name for name in ("params.yaml", "dvc.yaml") if (folder / name).exists()]
    if taken:
        raise Problem(
            f"{folder} already has {' and '.join(taken)}. Choose another folder or, to bring a "
            "digitlab project up to date, add --upgrade."
        )
    content = _missing_files(folder, COPIED) | _with_missing_rules(folder, RULE_FILES)
    files.write(folder, content | {"dvc.yaml": _dump(installed_plan())})
    # The name also goes into model URIs, in which these characters have a meaning.
    experiment = re.sub(r"[:@/\\]", "-", folder.resolve().name)[:200]
    edit_params.set_values(folder, {"tracking.experiment": experiment})
    if not git.top_folder(folder):
        subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd=folder, check=True)
    if path := workflow.add(folder):
        log.info(f"Wrote {path}, which reviews each pull request on GitHub.")


def upgrade(folder: Path) -> list[str]:
    """Add what this release needs, keep all of the user's work, and return the changed paths."""
    if project.holds_source(folder):
        raise Problem(
            f"{folder} is a clone of digitlab, which runs its own pipeline/ folder. Upgrade it "
            "with Git, by merging the new release."
        )
    content = (folder / "dvc.yaml").read_bytes() if project.is_project(folder) else b""
    if b"pipeline.stages.train" not in content:
        raise Problem(f"{folder} is not a digitlab project. Start one there without --upgrade.")
    params.read_yaml(content, "dvc.yaml")  # this names the line, if it is not valid

    plan = _yaml().load(content)
    before = _dump(plan)
    is_before_models = project.MODELS not in plan["stages"]["train"].get("deps", [])
    for name, stage in installed_plan()["stages"].items():
        _upgrade_stage(plan["stages"].setdefault(name, stage), stage)
    changed = {"dvc.yaml": _dump(plan)} if _dump(plan) != before else {}

    # If the project's release had a file that the project lacks, the user deleted it.
    if is_before_models:
        changed |= _missing_files(folder, SHIPPED_WITH_MODELS)
        changed |= _with_missing_rules(folder, [".gitattributes"])
    files.write(folder, changed)
    added_workflow = workflow.add(folder) if is_before_models else None
    return [*changed, str(added_workflow)] if added_workflow else list(changed)


def installed_plan() -> Any:
    """Return dvc.yaml for the installed package.

    DVC cannot depend on a package. So a first stage writes digests of it on every run, and the
    other stages depend on those.
    """
    plan = _yaml().load((project.TEMPLATE / "dvc.yaml").read_bytes())
    for name in project.TRAINING_STAGES:
        stage = plan["stages"][name]
        own = [path for path in stage["deps"] if not path.startswith(("pipeline/", project.PINS))]
        stage["deps"] = [
            *own,
            project.PACKAGE_LOCK if name == "download" else project.TRAINING_LOCK,
        ]
    package_stage = {
        "cmd": "python -m pipeline.stages.package",
        "always_changed": True,
        "outs": [{project.PACKAGE_LOCK: {"cache": False}}, project.TRAINING_LOCK],
    }
    plan["stages"].insert(0, "package", package_stage)
    for stage in plan["stages"].values():
        stage["cmd"] = _with_safe_path(stage["cmd"])
    return plan


def _with_safe_path(command: str) -> str:
    """Without -P, a user's own module named `pipeline` would hide digitlab's."""
    return re.sub(r"(?<! -P) -m pipeline\.stages", " -P -m pipeline.stages", command)


def _upgrade_stage(stage: Any, current: Any) -> None:
    """Add the entries that the stage lacks. The user's own entries and settings stay."""
    if isinstance(stage["cmd"], str):
        stage["cmd"] = _with_safe_path(stage["cmd"])
    else:
        stage["cmd"][:] = map(_with_safe_path, stage["cmd"])
    for field, entry in REMOVED_ENTRIES:
        if entry in stage.get(field, []) and entry not in current.get(field, []):
            stage[field].remove(entry)
    for field in ("deps", "params", "outs", "metrics"):
        for entry in current.get(field, []):
            entries = stage.setdefault(field, [])
            if _path_of(entry) not in map(_path_of, entries):
                entries.append(entry)


def _path_of(entry: Any) -> str:
    """An entry of dvc.yaml is a path, or a path with its options."""
    return entry if isinstance(entry, str) else next(iter(entry))


def _missing_files(folder: Path, paths: Sequence[str]) -> dict[str, bytes]:
    missing = {}
    for name, content in files.read(project.TEMPLATE, *paths).items():
        if not (folder / name).exists():
            missing[name] = content
        elif (folder / name).read_bytes() != content:
            log.info(f"Kept your {name}. This release's is {project.TEMPLATE / name}.")
    return missing


def _with_missing_rules(folder: Path, names: Sequence[str]) -> dict[str, bytes]:
    extended = {}
    for name, template in files.read(project.TEMPLATE, *names).items():
        lines = (folder / name).read_bytes().splitlines() if (folder / name).exists() else []
        added = [line for line in template.splitlines() if line not in lines]
        if added and lines:
            log.info(f"Added digitlab's rules to your {name}.")
        if added:
            # Ours go first, since a later rule overrides an earlier one.
            extended[name] = b"\n".join([*added, *lines, b""])
    return extended


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 1000
    yaml.indent(sequence=4, offset=2)
    return yaml


def _dump(plan: Any) -> bytes:
    buffer = io.BytesIO()
    _yaml().dump(plan, buffer)
    return buffer.getvalue()
