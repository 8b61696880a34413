"""The GPU, as far as a machine without one can check it, and the same bits on any CPU count."""

import os
import platform
import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from pipeline.errors import Problem
from pipeline.training import device, failures, graphs, machine, resources, worker
from pipeline.training.pools import LocalProcesses
from pipeline.training.resources import ModelSize
from tests.helpers.machine import need
from tests.helpers.sandbox import REPOSITORY, Project
from tests.helpers.training import SHIPPED, recipe, trace_only, train

HAS_GPU = bool(tf.config.list_physical_devices("GPU"))
MODELS = [path.removeprefix("models/").removesuffix(".py") for path in SHIPPED]
# The GPU kernels of these ops refuse to run under op determinism.
REFUSED_ON_GPU = [
    "AdjustContrast",
    "AdjustContrastv2",
    "Bincount",
    "CropAndResizeGradBoxes",
    "CropAndResizeGradImage",
    "DenseBincount",
    "Dilation2DBackpropFilter",
    "Dilation2DBackpropInput",
    "FakeQuantWithMinMaxVarsGradient",
    "FakeQuantWithMinMaxVarsPerChannelGradient",
    "MaxPoolGradWithArgmax",
    "ResizeNearestNeighborGrad",
    "SoftmaxCrossEntropyWithLogits",
    "SparseSoftmaxCrossEntropyWithLogits",
    "SparseTensorDenseMatMul",
]
without_gpu = pytest.mark.skipif(HAS_GPU, reason="this machine has a GPU")


@without_gpu
def test_auto_falls_back_and_gpu_fails_clearly():
    assert device.set_up(1, "auto") == "/CPU:0"
    with pytest.raises(Problem, match="train.device is gpu.*\n.*auto or cpu"):
        device.set_up(1, "gpu")
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


@without_gpu
@pytest.mark.parametrize(
    ("system", "processor", "advice"),
    [
        ("Linux", "x86_64", "pip install 'tensorflow[and-cuda]"),
        ("Linux", "aarch64", "no CUDA build for aarch64"),
        ("Windows", "AMD64", "Run digitlab in WSL 2"),
    ],
)
def test_a_gpu_that_only_the_driver_sees_gets_advice_that_suits_the_platform(
    tmp_path, monkeypatch, caplog, system, processor, advice
):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Example'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: processor)
    assert device.set_up(1, "auto") == "/CPU:0"
    assert advice in caplog.text
    assert ("pip install" in caplog.text) == (processor == "x86_64")


def test_a_driver_that_cannot_compile_the_kernels_is_named(monkeypatch):
    details = {"compute_capability": (9, 0), "device_name": "H100"}
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: details)
    monkeypatch.setattr(device, "_driver_version", lambda: 12020)
    with pytest.raises(Problem, match="for the H100, and is too old.*release 555"):
        device._open("a GPU")


def test_a_failure_of_the_driver_is_not_blamed_on_the_model():
    cause = "the provided PTX was compiled with an unsupported toolchain."
    with pytest.raises(Problem) as refusal, failures.op_errors_explained("models/own.py"):
        raise tf.errors.InternalError(None, None, f"Graph execution error:\n\n{cause}")
    assert "Update the NVIDIA driver" in str(refusal.value) and "own.py" not in str(refusal.value)


def has_gpu_kernel(node):
    def fits(kernel):
        rules = kernel.constraint
        takes_types = all(node.attr[r.name].type in r.allowed_values.list.type for r in rules)
        return kernel.device_type in ("GPU", "DEFAULT") and takes_types

    return any(map(fits, get_registered_kernels_for_op(node.op).kernel))


@pytest.fixture(params=MODELS)
def name(request):
    if request.param == "transfer":
        request.getfixturevalue("resnet_weights")
    return request.param


@pytest.mark.parametrize(
    ("optimizer", "augment"), [("sgd", "none"), ("adam", "photos"), ("adamw", "digits")]
)
def test_every_op_has_a_gpu_kernel_that_runs_under_determinism(mnist, name, optimizer, augment):
    if not tf.test.is_built_with_cuda():
        pytest.skip("this build of TensorFlow has no CUDA kernels")
    few = {
        kind: {s: rows[:20] for s, rows in getattr(mnist, kind).items()}
        for kind in ("images", "labels")
    }
    settings = {"optimizer": optimizer, "augment": "none" if name == "transfer" else augment}
    loop = trace_only(replace(mnist, **few), SHIPPED, recipe(name, batch_size=8, **settings))
    nodes = graphs.list_nodes(loop.run_steps) + graphs.list_nodes(loop.predict)
    if features := worker._trainer._features:
        nodes += graphs.list_nodes(features._trace(device.CPU))
    ops = {node.op for node in nodes}
    assert {"MatMul", "LogSoftmax"} <= ops
    assert not {node.op for node in nodes if not has_gpu_kernel(node)}
    assert not ops & set(REFUSED_ON_GPU)
    # These refuse only for some types, attributes or platforms.
    assert not [op for op in ops if "Segment" in op or "Scatter" in op]
    assert all(node.attr["is_training"].b for node in nodes if "FusedBatchNormGrad" in node.op)


def test_the_refused_ops_exist():
    assert all(hasattr(tf.raw_ops, op) for op in REFUSED_ON_GPU)


def test_a_refusal_that_shows_only_as_the_op_runs_is_explained():
    cause = "Deterministic GPU implementation of unsorted segment reduction op not available."
    error = tf.errors.UnimplementedError(None, None, f"Graph execution error:\n\n{cause}")
    with (
        pytest.raises(Problem, match="unsorted segment.*\n.*set train.device to cpu"),
        failures.op_errors_explained("models/own.py"),
    ):
        raise error


@pytest.mark.skipif(not HAS_GPU, reason="TensorFlow sees no GPU")
def test_a_gpu_repeats_its_bits_and_agrees_with_the_cpu(dataset, name):
    with closing(LocalProcesses()) as pool:
        one, two, cpu = (
            train(dataset, SHIPPED, recipe(name, learning_rate=0.001, steps=3, device=d), pool)[0]
            for d in ("gpu", "auto", "cpu")
        )
    assert one.environment["device"].startswith("GPU")
    assert one.weights_sha256 == two.weights_sha256
    np.testing.assert_allclose(one.first_kernel, cpu.first_kernel, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "cores", "settings", "advice"),
    [
        ("expert", 16, {"seeds": 1}, "train.threads=16`"),
        ("expert", 16, {"seeds": 5}, "train.threads=3`"),
        ("expert", 16, {"seeds": 5, "threads": 3}, None),
        ("expert", 2, {"seeds": 5}, None),
        ("cnn", 16, {"seeds": 1}, None),
    ],
)
def test_a_large_model_that_leaves_cores_idle_gets_advice(
    mnist, monkeypatch, name, cores, settings, advice
):
    size = worker.inspect(mnist, recipe(name), SHIPPED).size
    monkeypatch.setattr(resources, "cores", lambda: cores)
    said = resources.advise_on_threads(recipe(batch_size=50, **settings).train, size)
    assert advice in said if advice else said is None


@pytest.mark.parametrize(
    ("cores", "gigabytes", "threads", "sizes"),
    [
        (1, 99, 1, [1] * 5),
        (2, 99, 1, [3, 2]),
        (64, 99, 1, [5]),
        (64, 4, 1, [2, 2, 1]),
        (4, 99, 4, [3, 2]),
    ],
)
def test_the_seeds_in_flight_depend_on_the_machine(monkeypatch, cores, gigabytes, threads, sizes):
    monkeypatch.setattr(resources, "cores", lambda: cores)
    monkeypatch.setattr(resources, "free_memory", lambda: gigabytes * 10**9)
    one_gigabyte = ModelSize(multiply_adds=1, activations=0, weights=10**9 // 16)
    settings = recipe(threads=threads).train
    rounds = resources.plan_rounds([3, 4, 5, 6, 7], settings, one_gigabyte, on_gpu=False)
    assert [len(seeds) for seeds in rounds] == sizes
    assert sum(rounds, []) == [3, 4, 5, 6, 7]


COUNT_THREADS = """
import sys, psutil
from pipeline.training import resources, startup
resources.seeds_at_once = lambda threads: int(sys.argv[1])
startup.load_tensorflow(8)
import tensorflow as tf
tf.zeros(1)
print(psutil.Process().num_threads())
"""


@pytest.mark.slow
def test_seeds_that_train_at_once_have_their_own_threads():
    """This fails if TensorFlow stops reading TF_OVERRIDE_GLOBAL_THREADPOOL."""
    shell = Project(REPOSITORY)
    one, three = (int(shell.run("python", "-c", COUNT_THREADS, n).stdout) for n in (1, 3))
    assert three - one >= 2 * 8


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"model__name": "softmax", "train__learning_rate": 0.5},
        {"model__name": "cnn", "train__steps": 20},
        {"model__name": "expert", "train__steps": 5, "train__batch_size": 500, "train__threads": 4},
    ],
)
def test_one_core_and_all_cores_give_the_same_files(project, settings):
    need(shutil.which("taskset") and resources.cores() > 1, "it takes taskset and two cores")
    project.set(**{"train__learning_rate": 0.001} | settings)
    project.repro("evaluate")
    project.commit()
    one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    project.run(*one_core, "dvc", "repro", "--force", "evaluate")
    assert project.status() == ""


@pytest.mark.parametrize(
    ("instructions", "variables", "setting"),
    [
        (["X86_V2", "X86_V3"], {}, "1"),
        (["X86_V2"], {}, "0"),
        (["X86_V2", "X86_V3"], {"ONEDNN_MAX_CPU_ISA": "AVX"}, "0"),
        (["X86_V2", "X86_V3"], {"TF_ENABLE_ONEDNN_OPTS": "0"}, "0"),
    ],
)
def test_onednn_is_on_where_it_is_the_faster_path(monkeypatch, instructions, variables, setting):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(machine, "vector_instructions", lambda: instructions)
    monkeypatch.setattr(os, "environ", variables)
    assert machine.onednn_setting() == setting


@pytest.mark.parametrize(("wanted", "shown"), [("cpu", []), ("auto", ["one"]), ("gpu", ["one"])])
def test_tensorflow_is_shown_one_gpu_or_none(monkeypatch, wanted, shown):
    calls = []
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: ["one", "two"])
    monkeypatch.setattr(tf.config, "set_visible_devices", lambda gpus, kind: calls.append(gpus))
    monkeypatch.setattr(device, "_open", lambda gpu: None)
    assert device.set_up(1, wanted) == ("/GPU:0" if shown else "/CPU:0")
    assert calls == [shown]


def test_data_that_does_not_fit_on_the_gpu_gets_a_remedy():
    cause = "Failed copying input tensor: Dst tensor is not initialized."
    with pytest.raises(Problem, match="GPU's free memory"), failures.machine_errors_explained():
        raise tf.errors.InternalError(None, None, cause)


def test_no_input_that_grows_with_the_data_is_int32(dataset):
    """TensorFlow keeps int32 on the host, and would copy it to the GPU at each step."""
    words, labels, *_ = trace_only(dataset, SHIPPED, recipe()).run_steps.inputs
    assert (words.dtype, labels.dtype) == (tf.int64, tf.int64)
