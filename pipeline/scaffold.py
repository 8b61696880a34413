"""Start a project whose code is the installed package."""

import io
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from pipeline import git, project
from pipeline.console import Problem, note
from pipeline.snapshots import Snapshot
from pipeline.stages.package import LOCK

COPIED = (
    "params.yaml",
    "dvc.yaml",
    "datasets",
    "recipes",
    ".gitignore",
    ".gitattributes",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
)


def init(folder: Path) -> None:
    content = Snapshot(project.TEMPLATE).read(*COPIED)
    content["dvc.yaml"] = _for_installed_code(content["dvc.yaml"])
    if taken := [name for name in ("params.yaml", "dvc.yaml") if (folder / name).exists()]:
        raise Problem(f"{folder} already has {' and '.join(taken)}. Choose another folder.")
    for name, value in content.items():
        if not (path := folder / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(value)
        elif path.read_bytes() != value:
            note(f"Kept your {name}. Compare it with {project.TEMPLATE / name}.")
    if not git.text(folder, "rev-parse", "--git-dir"):
        subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd=folder, check=True)


def _for_installed_code(plan: bytes) -> bytes:
    """DVC cannot depend on site-packages, so a first stage writes the code's digest each time."""
    yaml, out = YAML(), io.BytesIO()
    yaml.indent(sequence=4, offset=2)
    document = yaml.load(plan)
    for stage in document["stages"].values():
        stage["deps"] = [dep for dep in stage["deps"] if not dep.startswith("pipeline/")] + [LOCK]
    first = {
        "cmd": "python -m pipeline.stages.package",
        "always_changed": True,
        "outs": [{LOCK: {"cache": False}}],
    }
    document["stages"].insert(0, "package", first)
    yaml.dump(document, out)
    return out.getvalue()
