"""Sweeps and `dvc repro` on a real Ray cluster."""

import re
import shutil
import sys

import pytest

from tests.helpers.machine import need
from tests.helpers.sandbox import REPOSITORY

pytestmark = pytest.mark.slow

ALONE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
SWEEP = [sys.executable, "-m", "pipeline", "sweep"]


def on_a_cluster(project, scenario, *sweep):
    has_tools = shutil.which("unshare") and shutil.which("ip")
    is_allowed = has_tools and not project.run(*ALONE, "true", status=None).returncode
    need(is_allowed, "no network namespace: it needs unshare, ip and user namespaces")
    harness = [sys.executable, "-m", "tests.helpers.ray_cluster", scenario, project.root]
    return project.run(*ALONE, *harness, *sweep, cwd=REPOSITORY)


@pytest.mark.parametrize("is_search", [False, True])
def test_a_two_node_cluster_survives_kills_and_equals_local_training(clone, is_search):
    # Only the driver's folder has this network, so the nodes must have been sent the code.
    shutil.copy(clone.root / "models/softmax.py", clone.root / "models/shipped.py")
    sweep = [*SWEEP, "model.name=shipped", "train.steps=5000"]
    if is_search:
        sweep += ["train.learning_rate=0.001..1", "--budget", "24"]
    else:  # half of these trials diverge
        sweep += ["train.seed=0,1,2,3,4,5,6,7,8,9", "train.learning_rate=0.1,1e39"]
    done = on_a_cluster(clone, "two_nodes_with_kills", *sweep)
    assert re.search(r"killed a worker.*\n.*killed a node", done.stdout)

    def outcomes():
        return sorted(run.get("digitlab.fingerprint", run["status"]) for run in clone.runs())

    remote = outcomes()
    (clone.root / "mlflow.db").unlink()
    clone.run(*sweep)
    assert len(remote) > 15 if is_search else (len(remote), remote.count("FAILED")) == (20, 10)
    assert outcomes() == remote


NOTE_THE_PROCESS = """
import os
from models import softmax

def build(shape, classes, trial):
    with open({path!r}, "a") as notes:
        print(trial, os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], file=notes)
    return softmax.build(shape, classes)
"""


def test_each_gpu_task_has_one_gpu_and_a_process_that_has_seen_no_other(clone, tmp_path):
    notes = tmp_path / "notes"
    (clone.root / "models/noting.py").write_text(NOTE_THE_PROCESS.format(path=str(notes)))
    sweep = [*SWEEP, "model.name=noting", "model.trial=1,2"]
    on_a_cluster(clone, "one_node_that_claims_two_gpus", *sweep)
    _, processes, gpus = zip(*map(str.split, set(notes.read_text().splitlines())), strict=True)
    assert len(processes) == len(set(processes))
    assert set(gpus) == {"0", "1"}


NOTE_THE_NODE = """
def build(shape, classes, original=build):
    import os
    with open({path!r}, "a") as notes:
        print(os.environ.get("RAY_NODE_ID") or os.getppid(), file=notes)
    return original(shape, classes)
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_repro_spreads_the_seeds_over_the_nodes_with_the_same_bits(
    project, tmp_path, own_cache, threads
):
    project.append("models/cnn.py", NOTE_THE_NODE.format(path=str(tmp_path / "nodes")))
    project.set(model__name="cnn", train__seeds=6, train__steps=30, train__threads=threads)
    done = on_a_cluster(project, "two_nodes", "dvc", "repro")
    assert "Trained cnn on the cluster's CPU: 6 x 30 steps" in done.stderr
    assert len(set((tmp_path / "nodes").read_text().split())) == 2
    project.commit()

    assert "6 seeds from the cache" in project.repro("--force").stderr
    project.env["DIGITLAB_CACHE_GB"] = 0
    assert "on the CPU: 6 x 30 steps" in project.repro("--force").stderr
    assert project.status() == ""
