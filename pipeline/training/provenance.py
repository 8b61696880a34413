"""What a result was made from, and the one value that names those inputs."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pipeline import files, project
from pipeline.data.dataset import DatasetInfo
from pipeline.files import Files
from pipeline.params import Strict
from pipeline.training.machine import TRAINING_LIBRARIES

# Parameters that start like this choose the data, the seeds and the device. Their effect is in
# the data's digest, the seed and the environment.
INDIRECT_PARAMS = ("data.", "train.seed", "train.device")
HARDWARE = ("system", "processor", "TF_ENABLE_ONEDNN_OPTS", "ONEDNN_MAX_CPU_ISA", "cudnn", "cublas")


class Provenance(Strict):
    params: dict[str, Any]  # by dotted name
    data: DatasetInfo
    environment: dict[str, str]
    pins: dict[str, str] = {}  # the training libraries' versions in requirements.txt
    code: dict[str, str]  # SHA-256 by path, of the model's files and digitlab's training code
    network: str = ""  # SHA-256 of the model as it is built: see `Trainer.inspect`

    @property
    def inputs(self) -> str:
        """Name everything, except the seed, that decides a training's bits.

        The name is two digests with a dash between them. The second covers the hardware.
        """
        software = {
            "params": {
                key: value
                for key, value in self.params.items()
                if not key.startswith(INDIRECT_PARAMS)
            },
            "data": self.data.model_dump(include={"digest", "classes", "preparation"}),
            "code": self.code,
            "network": self.network,
            "libraries": training_libraries(self.environment),
            "device": self.environment.get("device"),
        }
        hardware = {key: self.environment.get(key) for key in HARDWARE}
        return f"{_short_digest(software)}-{_short_digest(hardware)}"

    def trial_key(self, on_any_hardware: bool = False) -> str:
        """Return the tag by which a sweep finds this result's run, or the start of that tag.

        A run also shows the seeds, and the data's settings and file names, so they count too.
        """
        key = f"{_short_digest([self.params, self.data.source_digest])}-{self.inputs}"
        return key.rpartition("-")[0] if on_any_hardware else key

    def made_on(self, environment: dict[str, str]) -> "Provenance":
        return self.model_copy(update={"environment": environment})


def read_pins(project_files: Files) -> dict[str, str]:
    """Return the training libraries that requirements.txt pins, if it is among these files."""
    text = project_files.get(project.PINS, b"").decode("utf-8-sig", errors="replace").lower()
    pins = {}
    for library in TRAINING_LIBRARIES:
        versions = re.findall(rf"^{library}(?:\[.*\])? *== *([\w.]+)", text, re.MULTILINE)
        if versions:
            pins[library] = " or ".join(versions)  # each platform can have its own pin
    return pins


def training_libraries(versions: Mapping[str, str]) -> dict[str, str]:
    return {library: versions.get(library, "") for library in TRAINING_LIBRARIES}


def _short_digest(value: object) -> str:
    return files.sha256(json.dumps(value, sort_keys=True).encode())[:24]
