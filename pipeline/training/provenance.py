"""What a result was made from: parameters, data, code and environment."""

import os
import platform
import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from pipeline import files, project
from pipeline.data.dataset import Dataset, DatasetInfo
from pipeline.files import Files
from pipeline.params import Recipe, Strict
from pipeline.training import startup

TRAINING_LIBRARIES = ("tensorflow", "keras", "numpy")  # a new version makes a result stale
LIBRARIES = (*TRAINING_LIBRARIES, "pillow", "mlflow")
MACHINE = ("device", "system", "processor", "TF_ENABLE_ONEDNN_OPTS", "ONEDNN_MAX_CPU_ISA")


class Provenance(Strict):
    params: dict[str, Any]  # by dotted name
    data: DatasetInfo
    environment: dict[str, str]
    pins: dict[str, str] = {}  # the training libraries' versions in requirements.txt
    code: dict[str, str]  # SHA-256 by path, for models/ and digitlab's training code

    @classmethod
    def of(cls, root: Path, recipe: Recipe, dataset: Dataset, models: Files) -> Self:
        """For a training on this machine, with the running code."""
        recipe = recipe.model_copy(update={"data": dataset.origin.settings})
        return cls(
            params=recipe.flat(),
            data=dataset.info,
            environment=environment(),
            pins=read_pins(files.read(root, project.PINS)),
            code=files.digests(models) | project.code_digests("train"),
        )

    def with_fields(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


def read_pins(project_files: Files) -> dict[str, str]:
    """The training libraries that requirements.txt pins, if it is among these files."""
    text = project_files.get(project.PINS, b"").decode("utf-8-sig", errors="replace").lower()
    pins = {}
    for library in TRAINING_LIBRARIES:
        versions = re.findall(rf"^{library}(?:\[.*\])? *== *([\w.]+)", text, re.MULTILINE)
        if versions:
            pins[library] = " or ".join(versions)  # there can be one for each platform
    return pins


def training_libraries(versions: Mapping[str, str]) -> dict[str, str]:
    return {library: versions.get(library, "") for library in TRAINING_LIBRARIES}


@cache
def environment() -> dict[str, str]:
    """All about this machine that can change a byte of a result. The core count cannot."""
    facts = {"python": platform.python_version()}
    facts |= {library: version(library) for library in LIBRARIES}
    facts["system"] = f"{platform.system()} {platform.machine()}"
    facts["processor"] = _processor()
    facts["TF_ENABLE_ONEDNN_OPTS"] = startup.onednn_setting()
    if "ONEDNN_MAX_CPU_ISA" in os.environ:
        facts["ONEDNN_MAX_CPU_ISA"] = os.environ["ONEDNN_MAX_CPU_ISA"]
    return facts


def _processor() -> str:
    """Its name, and its vector instructions."""
    name = platform.processor()
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists() and (match := re.search(r"model name\s*: (.*)", cpuinfo.read_text())):
        name = match[1]
    return " ".join([name, *startup.vector_instructions()])
