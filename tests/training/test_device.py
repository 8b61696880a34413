"""The GPU, as far as a machine without one can check it, and the same bits on any CPU count."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from pipeline.errors import Problem
from pipeline.training import device, failures, resources, startup
from pipeline.training.resources import StepCost
from pipeline.training.trainer import Trainer
from tests.helpers.machine import need
from tests.helpers.training import SHIPPED, own_model, recipe, stack, trace_only, train

HAS_GPU = bool(tf.config.list_physical_devices("GPU"))
MODELS = [path.removeprefix("models/").removesuffix(".py") for path in SHIPPED]
without_gpu = pytest.mark.skipif(HAS_GPU, reason="this machine has a GPU")


@without_gpu
def test_auto_falls_back_and_gpu_fails_clearly():
    assert device.choose("auto") == "/CPU:0"
    with pytest.raises(Problem, match="train.device is gpu.*\n.*auto or cpu"):
        device.choose("gpu")


def test_a_gpu_is_chosen_when_there_is_one(monkeypatch):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: ["a GPU"])
    chosen = [device.choose(wanted) for wanted in ("auto", "gpu", "cpu")]
    assert chosen == ["/GPU:0", "/GPU:0", "/CPU:0"]
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


@without_gpu
def test_a_gpu_that_only_the_driver_sees_gets_a_remedy(tmp_path, monkeypatch, caplog):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Example'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert device.choose("auto") == "/CPU:0"
    assert "tensorflow[and-cuda]" in caplog.text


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
    trainer = Trainer(replace(mnist, **few), SHIPPED)
    settings = {"optimizer": optimizer, "augment": "none" if name == "transfer" else augment}
    loop = trace_only(trainer, recipe(name, batch_size=8, **settings))
    nodes = device.graph_nodes(loop.run_steps) + device.graph_nodes(loop.predict)
    if trainer._features:
        nodes += device.graph_nodes(trainer._features[1]._trace(device.CPU))
    ops = {node.op for node in nodes}
    assert {"MatMul", "LogSoftmax"} <= ops
    assert not {node.op for node in nodes if not has_gpu_kernel(node)}
    assert not ops & set(device.REFUSED_ON_GPU)
    # These refuse only for some types, attributes or platforms.
    assert not [op for op in ops if "Segment" in op or "Scatter" in op]
    assert all(node.attr["is_training"].b for node in nodes if "FusedBatchNormGrad" in node.op)


def test_the_refused_ops_exist():
    assert all(hasattr(tf.raw_ops, op) for op in device.REFUSED_ON_GPU)


@pytest.fixture
def pretend_gpu(monkeypatch):
    """TensorFlow places what is meant for a missing GPU on the CPU, so our GPU path can run."""
    monkeypatch.setattr(device, "choose", lambda wanted: device.GPU)
    monkeypatch.setattr(device, "describe", lambda place: "GPU Example")


@without_gpu
def test_the_gpu_path_trains_every_seed(dataset, pretend_gpu):
    outputs = train(dataset, SHIPPED, recipe("cnn", seeds=2, steps=3))
    assert [(o.seed, o.environment["device"]) for o in outputs] == [
        (0, "GPU Example"),
        (1, "GPU Example"),
    ]
    assert outputs[0].model


def test_a_users_op_that_a_gpu_refuses_is_named_with_its_remedy(dataset, pretend_gpu):
    models = own_model(stack("layers.Conv2D(2, 3)", "layers.Resizing(20, 20, 'nearest')"))
    message = "own.py uses the op ResizeNearestNeighborGrad .*bilinear.*set train.device to cpu"
    with pytest.raises(Problem, match=message):
        train(dataset, models, recipe("own"))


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
    one, two, cpu = (
        train(dataset, SHIPPED, recipe(name, learning_rate=0.001, steps=3, device=place))[0]
        for place in ("gpu", "auto", "cpu")
    )
    assert one.environment["device"].startswith("GPU")
    assert one.weights_sha256 == two.weights_sha256
    np.testing.assert_allclose(one.first_kernel, cpu.first_kernel, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "batch_size", "threads"), [("softmax", 100, 1), ("cnn", 128, 1), ("expert", 50, 4)]
)
def test_the_threads_follow_the_model(mnist, name, batch_size, threads):
    loop = trace_only(Trainer(mnist, SHIPPED), recipe(name))
    assert StepCost.of(loop.predict.graph, batch_size).threads == threads


@pytest.mark.parametrize(
    ("cores", "gigabytes", "multiply_adds", "sizes"),
    [
        (1, 99, 1, [1] * 5),
        (2, 99, 1, [3, 2]),
        (64, 99, 1, [5]),
        (64, 4, 1, [2, 2, 1]),
        (4, 99, 10**10, [3, 2]),
    ],
)
def test_the_seeds_in_flight_follow_the_machine(
    monkeypatch, cores, gigabytes, multiply_adds, sizes
):
    monkeypatch.setattr(resources, "cores", lambda: cores)
    monkeypatch.setattr(resources, "free_memory", lambda: gigabytes * 10**9)
    rounds = resources.plan_rounds([3, 4, 5, 6, 7], StepCost(multiply_adds, memory=10**9))
    assert [len(seeds) for seeds in rounds] == sizes
    assert sum(rounds, []) == [3, 4, 5, 6, 7]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"model__name": "softmax", "train__learning_rate": 0.5},
        {"model__name": "cnn", "train__steps": 20},
        {"model__name": "expert", "train__steps": 5, "train__batch_size": 500},  # four threads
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
    monkeypatch.setattr(startup.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(startup, "vector_instructions", lambda: instructions)
    monkeypatch.setattr(os, "environ", variables)
    assert startup.onednn_setting() == setting
