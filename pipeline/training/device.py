"""Choose the CPU or the GPU, and check that a graph can run on a GPU and repeat its bits."""

import logging
import shutil
import subprocess
import sys
from typing import Any

import tensorflow as tf

from pipeline.errors import Problem
from pipeline.training import provenance

CPU = "/CPU:0"
GPU = "/GPU:0"

# These have GPU kernels, which refuse to run under op determinism. Each comes with its remedy.
REFUSED_ON_GPU = {
    "AdjustContrast": "Use keras.layers.RandomContrast",
    "AdjustContrastv2": "Use keras.layers.RandomContrast",
    "Bincount": "Count by summing a one-hot encoding",
    "CropAndResizeGradBoxes": "Keep trained layers from coming before crop_and_resize",
    "CropAndResizeGradImage": "Keep trained layers from coming before crop_and_resize",
    "DenseBincount": "Count by summing a one-hot encoding",
    "Dilation2DBackpropFilter": "Use max pooling",
    "Dilation2DBackpropInput": "Use max pooling",
    "FakeQuantWithMinMaxVarsGradient": "Use a fixed range: fake_quant_with_min_max_args",
    "FakeQuantWithMinMaxVarsPerChannelGradient": "Use a fixed range: fake_quant_with_min_max_args",
    "MaxPoolGradWithArgmax": "Use keras.layers.MaxPooling2D",
    "ResizeNearestNeighborGrad": "Resize with bilinear interpolation, or with UpSampling2D",
    "SoftmaxCrossEntropyWithLogits": "Use a loss from keras.losses",
    "SparseSoftmaxCrossEntropyWithLogits": "Use a loss from keras.losses",
    "SparseTensorDenseMatMul": "Multiply dense tensors",
}
CPU_REMEDY = "set train.device to cpu"

log = logging.getLogger(__name__)


def choose(wanted: str) -> str:
    """Turn `train.device` into a TensorFlow device name."""
    if wanted == "cpu":
        return CPU
    if tf.config.list_physical_devices("GPU"):
        return GPU
    cause = "TensorFlow finds no GPU."
    if _driver_sees_gpu():
        cause = (
            "The NVIDIA driver sees a GPU, but TensorFlow does not. Check CUDA_VISIBLE_DEVICES, "
            f"and run: {sys.executable} -m pip install 'tensorflow[and-cuda]=={tf.__version__}'"
        )
        if wanted == "auto":
            log.warning(cause)
    if wanted == "gpu":
        raise Problem(f"train.device is gpu. {cause}\nTo train without one, set it to auto or cpu.")
    return CPU


def for_lane(device: str, lane: int) -> str:
    """Where the nth of the seeds that train at once should run."""
    if device == GPU:
        return GPU
    return f"/CPU:{lane % len(tf.config.list_logical_devices('CPU'))}"


def environment(device: str) -> dict[str, str]:
    """What a result that is trained here records of this machine."""
    return {"device": describe(device), **provenance.environment()}


def describe(device: str) -> str:
    if device == CPU:
        return "CPU"
    details = tf.config.experimental.get_device_details(tf.config.list_physical_devices("GPU")[0])
    return f"GPU {details.get('device_name', '')}"


def check_runs_on_gpu(function: Any, model_file: str) -> None:
    """Refuse a traced function before its first step, if a GPU would refuse it then."""
    for node in graph_nodes(function):
        remedy = REFUSED_ON_GPU.get(node.op)
        if node.op.startswith("FusedBatchNormGrad") and not node.attr["is_training"].b:
            remedy = "Use keras.layers.BatchNormalization"
        if remedy:
            raise Problem(
                f"{model_file} uses the op {node.op} (at {node.name}), which cannot give "
                f"repeatable results on a GPU. {remedy}, or {CPU_REMEDY}."
            )


def graph_nodes(function: Any) -> list[Any]:
    """Every op of a traced function, with those inside its loops and branches."""
    graph = function.graph.as_graph_def()
    nodes = list(graph.node)
    for inner_function in graph.library.function:
        nodes += inner_function.node_def
    return nodes


def _driver_sees_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return False
    return b"GPU 0" in subprocess.run([tool, "-L"], capture_output=True).stdout
