"""Set TensorFlow up on the CPU or on one GPU, and describe that device."""

import ctypes
import logging
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from typing import Any

import tensorflow as tf

from pipeline import parallel
from pipeline.errors import Problem
from pipeline.training import machine, resources

CPU = "/CPU:0"
GPU = "/GPU:0"
CPU_REMEDY = "set train.device to cpu"

CUDA_PACKAGES = f"'tensorflow[and-cuda]=={tf.__version__}' nvidia-cudnn-cu12==9.10.2.21"
# From this compute capability (the H100) on, the driver must compile most of TensorFlow's kernels.
FIRST_UNCOMPILED_GPU = (9, 0)
DRIVER_THAT_COMPILES = 12050  # CUDA 12.5, as cuDriverGetVersion writes it
DRIVER_REMEDY = "Update the NVIDIA driver to release 555 or later"

log = logging.getLogger(__name__)


def set_up(threads: int, wanted: str) -> str:
    """Apply `train.threads` and `train.device`, and return the device's name."""
    gpus = [] if wanted == "cpu" else _find_gpus(wanted)[:1]
    tf.config.set_visible_devices(gpus, "GPU")  # TensorFlow opens every GPU that it can see
    tf.config.experimental.enable_op_determinism()
    tf.config.experimental.enable_tensor_float_32_execution(False)

    # The bits depend on the threads within an op, and not on how many ops run at once.
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(parallel.cores())
    if threads > 1:
        # Seeds that run at once each get a CPU device, so that they do not share those threads.
        cpu = tf.config.list_physical_devices("CPU")[0]
        devices = [tf.config.LogicalDeviceConfiguration()] * resources.seeds_at_once(threads)
        tf.config.set_logical_device_configuration(cpu, devices)

    if not gpus:
        return CPU
    _open(gpus[0])
    return GPU


def for_slot(device: str, slot: int) -> str:
    """Return the device for the nth of the seeds that train at once."""
    if device == GPU:
        return GPU
    return f"/CPU:{slot % len(tf.config.list_logical_devices('CPU'))}"


def environment(device: str) -> dict[str, str]:
    if device == CPU:
        return {"device": "CPU", **machine.environment()}
    details = tf.config.experimental.get_device_details(tf.config.get_visible_devices("GPU")[0])
    return {
        "device": f"GPU {details.get('device_name', '')}",
        **machine.environment(),
        "cudnn": _library_version("libcudnn.so.9", "cudnnGetProperty"),
        "cublas": _library_version("libcublas.so.12", "cublasGetProperty"),
    }


def _find_gpus(wanted: str) -> list[Any]:
    gpus: list[Any] = tf.config.list_physical_devices("GPU")
    if gpus:
        return gpus
    cause = "TensorFlow finds no GPU."
    if _driver_sees_gpu():
        cause = f"The NVIDIA driver sees a GPU, but TensorFlow does not. {_how_to_get_cuda()}"
        if wanted == "auto":
            log.warning(cause)
    if wanted == "gpu":
        raise Problem(f"train.device is gpu. {cause}\nTo train without one, set it to auto or cpu.")
    return []


def _driver_sees_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    return tool is not None and b"GPU 0" in subprocess.run([tool, "-L"], capture_output=True).stdout


def _how_to_get_cuda() -> str:
    if platform.system() == "Windows":
        return "TensorFlow has no CUDA build for Windows. Run digitlab in WSL 2 to use the GPU."
    if platform.machine() != "x86_64":
        return f"TensorFlow publishes no CUDA build for {platform.machine()}."
    return f"Check CUDA_VISIBLE_DEVICES, and run: {sys.executable} -m pip install {CUDA_PACKAGES}"


def _open(gpu: Any) -> None:
    """Open the GPU now, so that a fault of the machine is not blamed on the model."""
    details = tf.config.experimental.get_device_details(gpu)
    if details.get("compute_capability", (0, 0)) >= FIRST_UNCOMPILED_GPU:
        cause = f"The driver must compile TensorFlow's kernels for the {details['device_name']}"
        if _driver_version() < DRIVER_THAT_COMPILES:
            raise Problem(f"{cause}, and is too old for that. {DRIVER_REMEDY}, or {CPU_REMEDY}.")
        log.info(f"{cause}, so the first training on it can take minutes to start.")

    tf.config.experimental.set_memory_growth(gpu, True)
    try:
        tf.config.list_logical_devices()
    except (RuntimeError, tf.errors.OpError) as error:
        raise Problem(
            f"The GPU could not be opened ({error}). If another job fills it, wait for that job, "
            f"choose another GPU with CUDA_VISIBLE_DEVICES, or {CPU_REMEDY}."
        ) from error


def _driver_version() -> int:
    version = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value


def _library_version(file: str, function: str) -> str:
    """Ask the copy that TensorFlow has loaded, whether it came from pip or from the system."""
    with suppress(OSError):  # other makers' GPUs have no such library
        get_property = getattr(ctypes.CDLL(file), function)
        major_minor_patch = [ctypes.c_int() for _ in range(3)]
        for kind, number in enumerate(major_minor_patch):
            get_property(kind, ctypes.byref(number))
        return ".".join(str(number.value) for number in major_minor_patch)
    return "none"
