"""Where things are in a project, and which of digitlab's own files are training code."""

import json
import os
from functools import cache
from pathlib import Path

from pipeline import files, params
from pipeline.errors import Problem

MODELS = "models"
PINS = "requirements.txt"
PACKAGE_LOCK = "digitlab.lock"
TRAINING_LOCK = "outputs/training.lock"
DATASET = "outputs/dataset"
PREPARED_BY = "outputs/prepared_by"  # a digest of the code that made the data set
MODEL = "outputs/model"
SEEDS = "outputs/seeds"
FIRST_SEED = f"{SEEDS}/first_seed.npz"
TIMES = "outputs/times.json"  # DVC does not track it, because it differs from run to run
RESULTS = "results"

TRAINING_STAGES = ("download", "train", "evaluate")

PACKAGE = Path(__file__).parent
# `digitlab init` copies from this folder of the wheel or, in a clone, from the repository itself.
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
    return is_project(root) and is_clone((root / "dvc.yaml").read_bytes())


def is_clone(dvc_yaml: bytes) -> bool:
    """Return whether these stages run the project's own pipeline/, and not the installed package.

    The folder itself is no sign, because users have folders of that name too.
    """
    return b"pipeline.stages.train" in dvc_yaml and b"pipeline.stages.package" not in dvc_yaml


def require_own_code(root: Path, command: str) -> None:
    """Refuse to run if this is a clone whose pipeline/ differs from the running package."""
    if not holds_source(root):
        return
    if code_digests(*TRAINING_STAGES, below=root) != code_digests(*TRAINING_STAGES):
        raise Problem(
            f"This `digitlab` runs the training code in {PACKAGE}, which differs from this "
            f"project's pipeline/. At the top of the project, run `python -m pipeline {command}`."
        )


def home(root: Path) -> Path:
    """Return the user's own folder, even when DVC runs a stage in a temporary copy of it."""
    if "DVC_STAGE" in os.environ:
        return Path(os.environ.get("DVC_ROOT", root))
    return root


def code_digests(*stages: str, below: Path = PACKAGE.parent) -> dict[str, str]:
    """Return the digests of digitlab's files that dvc.yaml lists for these stages."""
    digests = {}
    for stage in stages:
        for dependency in _code_dependencies()[stage]:
            for path in files.walk(below / dependency):
                if path.suffix == ".py":
                    digests[path.relative_to(below).as_posix()] = files.file_digest(path)
    return digests


def readers_digest() -> str:
    return files.combine(code_digests("download"))


def has_same_readers(root: Path) -> bool:
    """Return whether the running readers are those that made the workspace's data set."""
    return files.read(root, PREPARED_BY).get(PREPARED_BY) == readers_digest().encode()


def training_seconds(root: Path, fingerprint: str) -> float | None:
    """Return how long this result took to train, if the train stage made it last."""
    path = root / TIMES
    times: dict[str, float] = json.loads(path.read_bytes()) if path.exists() else {}
    return times.get(fingerprint)


@cache
def _code_dependencies() -> dict[str, list[str]]:
    plan = params.read_yaml((TEMPLATE / "dvc.yaml").read_bytes(), "dvc.yaml")
    return {
        name: [path for path in stage["deps"] if path.startswith("pipeline/")]
        for name, stage in plan["stages"].items()
    }
