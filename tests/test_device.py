import os

import numpy as np
import pytest

from pipeline.console import Problem
from pipeline.model import runtime, training
from pipeline.params import Model, Recipe, Train
from tests import forms
from tests.sandbox import blobs

without_gpu = pytest.mark.skipif(bool(runtime.GPUS), reason="this machine has a GPU")
NETWORKS = [("softmax", "sgd"), ("expert", "adam"), ("cnn", "adamw")]


@pytest.fixture
def trainer(tmp_path):
    x, y = blobs(90)
    np.savez(tmp_path / "blobs.npz", x_train=x, y_train=y)
    return training.Trainer(forms.prepare(tmp_path / "blobs.npz"), {})


def recipe(name, optimizer, device):
    train = Train(optimizer=optimizer, learning_rate=0.001, steps=3, seeds=1, device=device)
    return Recipe(model=Model(name=name), train=train)


@without_gpu
def test_auto_falls_back_and_gpu_fails_clearly():
    assert runtime.choose_device("auto") == "/CPU:0"
    with pytest.raises(Problem, match="train.device is gpu.*\n.*auto or cpu"):
        runtime.choose_device("gpu")


def test_a_gpu_is_chosen_when_there_is_one(monkeypatch):
    monkeypatch.setattr(runtime, "GPUS", ["a GPU"])
    chosen = [runtime.choose_device(wanted) for wanted in ("auto", "gpu", "cpu")]
    assert chosen == ["/GPU:0", "/GPU:0", "/CPU:0"]
    assert not runtime.tf.config.experimental.tensor_float_32_execution_enabled()


@without_gpu
def test_a_gpu_that_only_the_driver_sees_gets_a_remedy(tmp_path, monkeypatch, capsys):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Example'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert runtime.choose_device("auto") == "/CPU:0"
    assert "tensorflow[and-cuda]" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "optimizer"), NETWORKS)
def test_every_op_has_a_gpu_kernel_for_its_types(trainer, name, optimizer):
    from tensorflow.python.framework.kernels import get_registered_kernels_for_op

    if not runtime.tf.test.is_built_with_cuda():
        pytest.skip("this build of TensorFlow has no CUDA kernels")

    def fits(kernel, node):
        types = (
            node.attr[rule.name].type in rule.allowed_values.list.type for rule in kernel.constraint
        )
        return kernel.device_type in ("GPU", "DEFAULT") and all(types)

    trainer.train(recipe(name, optimizer, "cpu"))
    (loop,) = trainer.loops.values()
    graphs = [f.graph.as_graph_def() for f in (loop.advance, loop.predict)]
    nodes = [node for graph in graphs for node in graph.node]
    nodes += [node for graph in graphs for f in graph.library.function for node in f.node_def]
    assert "SoftmaxCrossEntropyWithLogits" in {node.op for node in nodes}
    lacking = {
        (node.op, node.name)
        for node in nodes
        if not any(fits(kernel, node) for kernel in get_registered_kernels_for_op(node.op).kernel)
    }
    assert not lacking


@pytest.mark.skipif(not runtime.GPUS, reason="TensorFlow sees no GPU")
@pytest.mark.parametrize(("name", "optimizer"), NETWORKS)
def test_a_gpu_repeats_its_bits_and_agrees_with_the_cpu(trainer, name, optimizer):
    one, two, cpu = (trainer.train(recipe(name, optimizer, d))[0] for d in ("gpu", "auto", "cpu"))
    assert one.record.environment["device"].startswith("GPU")
    assert one.record.weights == two.record.weights
    if name == "softmax":
        np.testing.assert_allclose(one.kernel, cpu.kernel, atol=1e-5)
