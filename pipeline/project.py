"""Where things are in a project, and which of digitlab's own files are training code."""

import os
from functools import cache
from pathlib import Path

from pipeline import files, params
from pipeline.errors import Problem

MODELS = "models"
PINS = "requirements.txt"
PACKAGE_LOCK = "digitlab.lock"
DATASET = "outputs/dataset"
PREPARED_BY = "outputs/prepared_by"  # a digest of the code that made the data set
MODEL = "outputs/model"
SEEDS = "outputs/seeds"
TIMES = "outputs/times.json"  # not an output of DVC's, since it differs from run to run
RESULTS = "results"

TRAINING_STAGES = ("download", "train", "evaluate")

PACKAGE = Path(__file__).parent
# What `digitlab init` copies. A wheel carries it, and in a clone it is the repository itself.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent


def find_root() -> Path:
    root = try_find_root()
    if root is None:
        raise Problem(
            "This folder is not in a digitlab project (no params.yaml and dvc.yaml). "
            "Change to one, or start one with `digitlab init DIR`."
        )
    return root


def try_find_root() -> Path | None:
    return next(filter(is_project, (Path.cwd(), *Path.cwd().parents)), None)


def is_project(folder: Path) -> bool:
    return (folder / "params.yaml").is_file() and (folder / "dvc.yaml").is_file()


def holds_source(root: Path) -> bool:
    """Whether the project is a clone of digitlab, whose stages run the code beside them."""
    return (root / "pipeline" / "stages" / "train.py").is_file()


def require_own_code(root: Path, command: str) -> None:
    """A clone's stages run its own pipeline/, which may not be the one that is installed."""
    if not holds_source(root):
        return
    if code_digests(*TRAINING_STAGES, below=root) != code_digests(*TRAINING_STAGES):
        raise Problem(
            f"This `digitlab` runs the training code in {PACKAGE}, which differs from this "
            f"project's pipeline/. At the top of the project, run `python -m pipeline {command}`."
        )


def home(root: Path) -> Path:
    """The user's own folder, also when DVC runs a stage in a temporary copy of it."""
    if "DVC_STAGE" in os.environ:
        return Path(os.environ.get("DVC_ROOT", root))
    return root


def code_digests(*stages: str, below: Path = PACKAGE.parent) -> dict[str, str]:
    """Digests of digitlab's files that these stages depend on. By default, the running ones."""
    digests = {}
    for stage in stages:
        for dependency in _code_dependencies()[stage]:
            for path in files.walk(below / dependency):
                if path.suffix == ".py":
                    digests[path.relative_to(below).as_posix()] = files.file_digest(path)
    return digests


def readers_digest() -> str:
    """Return a digest of the running code that reads and prepares data."""
    return files.combine(code_digests("download"))


def prepared_by(root: Path) -> str | None:
    """Return the `readers_digest` of the code that made the workspace's data set."""
    path = root / PREPARED_BY
    return path.read_text() if path.exists() else None


@cache
def _code_dependencies() -> dict[str, list[str]]:
    plan = params.read_yaml((TEMPLATE / "dvc.yaml").read_bytes(), "dvc.yaml")
    return {
        name: [path for path in stage["deps"] if path.startswith("pipeline/")]
        for name, stage in plan["stages"].items()
    }
