"""The facts about this machine that can change a result. Reading them needs no TensorFlow."""

import os
import platform
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

TRAINING_LIBRARIES = ("tensorflow", "keras", "numpy")  # a new version makes a result stale
LIBRARIES = (*TRAINING_LIBRARIES, "pillow", "mlflow")


@cache
def environment() -> dict[str, str]:
    """Describe the libraries and the processor. The number of cores never changes a result."""
    facts = {"python": platform.python_version()}
    facts |= {library: version(library) for library in LIBRARIES}
    facts["system"] = f"{platform.system()} {platform.machine()}"
    facts["processor"] = " ".join([_processor_name(), *vector_instructions()])
    facts["TF_ENABLE_ONEDNN_OPTS"] = onednn_setting()
    if "ONEDNN_MAX_CPU_ISA" in os.environ:
        facts["ONEDNN_MAX_CPU_ISA"] = os.environ["ONEDNN_MAX_CPU_ISA"]
    return facts


def onednn_setting() -> str:
    """Turn oneDNN on wherever it is faster. TensorFlow does so on only some such processors.

    With AVX2, it makes a convolution twice as fast. Without AVX2, it is over ten times slower.
    """
    if "TF_ENABLE_ONEDNN_OPTS" in os.environ:
        return os.environ["TF_ENABLE_ONEDNN_OPTS"]
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return "default"
    has_avx2 = {"AVX2", "X86_V3"} & set(vector_instructions())
    is_capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in ("SSE41", "AVX")
    return "1" if has_avx2 and not is_capped else "0"


def vector_instructions() -> list[str]:
    extensions = np.show_config("dicts")["SIMD Extensions"]
    return [*extensions.get("baseline", []), *extensions.get("found", [])]


def _processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists() and (match := re.search(r"model name\s*: (.*)", cpuinfo.read_text())):
        return match[1]
    return platform.processor()
