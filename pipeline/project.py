"""Where things are in a project."""

import os
from pathlib import Path

from pipeline.console import Problem

DATASET = "outputs/dataset"
MODEL = "outputs/model"
SEEDS = "outputs/seeds"
RESULTS = "results"
KERAS_FILE = "data/model.keras"  # within a model folder

PACKAGE = Path(__file__).parent
# A wheel carries the repository's own params.yaml, dvc.yaml, datasets/ and recipes/.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent


def find_root() -> Path:
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "params.yaml").is_file() and (folder / "dvc.yaml").is_file():
            return folder
    raise Problem(
        "This folder is not in a digitlab project (no params.yaml and dvc.yaml). "
        "Change to one, or start one with `digitlab init DIR`."
    )


def home(root: Path) -> Path:
    """The user's own folder, also when DVC runs a stage in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT", root)) if "DVC_STAGE" in os.environ else root
