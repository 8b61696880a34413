"""What a result was made from: digests of code and data, and the environment."""

import hashlib
import os
import platform
import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from pipeline import files, params
from pipeline.project import PACKAGE, TEMPLATE

TRAINING_STAGES = ("download", "train", "evaluate")
LIBRARIES = ("tensorflow", "keras", "numpy", "pillow")
SWITCHES = ("TF_ENABLE_ONEDNN_OPTS", "ONEDNN_MAX_CPU_ISA", "TF_NUM_INTRAOP_THREADS")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def source_digest(source: Path) -> str:
    found = {path.relative_to(source).as_posix(): file_digest(path) for path in files.walk(source)}
    return combine(found)


def combine(digests: Mapping[str, str]) -> str:
    return files.sha256(ascii(sorted(digests.items())).encode())


@cache
def code(*stages: str) -> dict[str, str]:
    """Digests of the running code's files that dvc.yaml lists for these stages."""
    plan = params.read_yaml((TEMPLATE / "dvc.yaml").read_bytes(), "dvc.yaml")["stages"]
    deps = {dep for stage in stages for dep in plan[stage]["deps"] if dep.startswith("pipeline/")}
    paths = sorted(path for dep in deps for path in files.walk(PACKAGE.parent / dep))
    return {
        path.relative_to(PACKAGE.parent).as_posix(): file_digest(path)
        for path in paths
        if path.suffix == ".py"
    }


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def environment() -> dict[str, str]:
    """All that is known to move the last bits of a result, but for the device."""
    cpuinfo = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    vectors = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    return {
        "python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
        "system": f"{platform.system()} {platform.machine()}",
        "processor": " ".join([name[1] if name else platform.processor(), *vectors]),
        "cores": str(cores()),
        **{switch: os.environ[switch] for switch in SWITCHES if switch in os.environ},
    }
