"""digitlab init: start a project whose code is the installed package, or bring one up to date."""

import io
import logging
import re
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pipeline import files, params, project
from pipeline.commands import use
from pipeline.commands.init import workflow
from pipeline.errors import Problem
from pipeline.results import git

COPIED = ("params.yaml", "datasets", "models", "recipes", ".dvc/config", ".dvc/.gitignore")
RULE_FILES = (".gitignore", ".gitattributes", ".dvcignore")  # one rule a line

log = logging.getLogger(__name__)


def init(folder: Path) -> None:
    taken = [name for name in ("params.yaml", "dvc.yaml") if (folder / name).exists()]
    if taken:
        raise Problem(
            f"{folder} already has {' and '.join(taken)}. Choose another folder or, to bring a "
            "digitlab project up to date, add --upgrade."
        )
    files.write(folder, _missing_files(folder) | {"dvc.yaml": _dump(installed_plan())})
    # The name also goes into model URIs, in which these characters have a meaning.
    experiment = re.sub(r"[:@/\\]", "-", folder.resolve().name)[:200]
    use.set_values(folder, {"tracking.experiment": experiment})
    if not git.top_folder(folder):
        subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd=folder, check=True)
    if path := workflow.add(folder):
        log.info(f"Wrote {path}, which reviews each pull request on GitHub.")


def upgrade(folder: Path) -> list[str]:
    """Add what this release needs, and keep all of the user's. Returns the paths that changed."""
    if project.holds_source(folder):
        raise Problem(
            f"{folder} is a clone of digitlab, which runs its own pipeline/ folder. Upgrade it "
            "with Git, by merging the new release."
        )
    content = (folder / "dvc.yaml").read_bytes() if project.is_project(folder) else b""
    if b"pipeline.stages.train" not in content:
        raise Problem(f"{folder} is not a digitlab project. Start one there without --upgrade.")
    params.read_yaml(content, "dvc.yaml")  # names the line, if it is not valid

    plan = _yaml().load(content)
    before = _dump(plan)
    for name, stage in installed_plan()["stages"].items():
        _upgrade_stage(plan["stages"].setdefault(name, stage), stage)
    changed = _missing_files(folder)
    if _dump(plan) != before:
        changed["dvc.yaml"] = _dump(plan)
    files.write(folder, changed)
    added_workflow = workflow.add(folder)
    return [*changed, str(added_workflow)] if added_workflow else list(changed)


def installed_plan() -> Any:
    """dvc.yaml for the installed package, which DVC cannot depend on.

    A first stage therefore writes a digest of it on every run, and the others depend on that.
    """
    plan = _yaml().load((project.TEMPLATE / "dvc.yaml").read_bytes())
    for name in project.TRAINING_STAGES:
        stage = plan["stages"][name]
        kept = [path for path in stage["deps"] if not path.startswith(("pipeline/", project.PINS))]
        stage["deps"] = [*kept, project.PACKAGE_LOCK]
    package_stage = {
        "cmd": "python -m pipeline.stages.package",
        "always_changed": True,
        "outs": [{project.PACKAGE_LOCK: {"cache": False}}],
    }
    plan["stages"].insert(0, "package", package_stage)
    for stage in plan["stages"].values():  # -P, or a pipeline.py of the user's would hide ours
        stage["cmd"] = stage["cmd"].replace("python -m", "python -P -m")
    return plan


def _upgrade_stage(stage: Any, current: Any) -> None:
    """Add the entries that the stage lacks. The user's own entries and settings stay."""
    if "tracking" in stage.get("params", []):
        stage["params"].remove("tracking")  # DVC would insist on that section
    for field in ("deps", "params", "outs", "metrics"):
        for entry in current.get(field, []):
            entries = stage.setdefault(field, [])
            if _path_of(entry) not in map(_path_of, entries):
                entries.append(entry)


def _path_of(entry: Any) -> str:
    """An entry of dvc.yaml is a path, or a path with its options."""
    return entry if isinstance(entry, str) else next(iter(entry))


def _missing_files(folder: Path) -> dict[str, bytes]:
    """The template's files that the folder lacks, and rule files with the rules that they lack."""
    missing = {}
    for name, content in files.read(project.TEMPLATE, *COPIED).items():
        if not (folder / name).exists():
            missing[name] = content
        elif name != "params.yaml" and (folder / name).read_bytes() != content:
            log.info(f"Kept your {name}. This release's is {project.TEMPLATE / name}.")
    return missing | _with_missing_rules(folder)


def _with_missing_rules(folder: Path) -> dict[str, bytes]:
    extended = {}
    for name, template in files.read(project.TEMPLATE, *RULE_FILES).items():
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
