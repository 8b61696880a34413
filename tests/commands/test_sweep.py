import signal
import subprocess

import psutil
import pytest

from pipeline import params
from pipeline.errors import Problem
from pipeline.training import cluster
from pipeline.tuning import axes
from tests.helpers.servers import free_port, wait_until


def expand(*arguments):
    return axes.expand(params.Params(), axes.parse(params.Params(), arguments))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train.steps=10,0"], "train.steps is 0"),
        (["train.stpes=10"], "Did you mean steps"),
        (["train.steps"], "KEY=V1,V2"),
        (["data.holdout=0.1,0.2"], "cannot be swept"),
        (["train.steps=1", "train.steps=2"], "twice"),
        (["train.optimizer=sgd,adam", "train.momentum=0,0.9"], "train.momentum needs"),
        (
            [f"train.{key}=" + ",".join(map(str, range(1, 200))) for key in ("seed", "steps")],
            "limit",
        ),
    ],
)
def test_the_whole_grid_is_checked_first(arguments, message):
    with pytest.raises(Problem, match=message):
        expand(*arguments)


def test_equal_values_make_one_trial():
    recipes = expand("train.learning_rate=1e-3,0.001,1", "train.steps=1,2")
    assert len(recipes) == 4


@pytest.mark.parametrize(
    ("text", "values"),
    [("8, 16", [8, 16]), ("[8,16]", [8, 16]), ("[8,4],[2]", [[8, 4], [2]]), ("[[8,4]]", [[8, 4]])],
)
def test_a_models_argument_can_be_a_list(text, values):
    recipes = expand(f"model.units={text}")
    assert [recipe.model.arguments["units"] for recipe in recipes] == values


@pytest.mark.slow
def test_a_sweep_refuses_training_code_that_is_not_the_projects(project):
    project.edit("pipeline/training/loop.py", "assign(rate)", "assign(rate / 2)")
    assert "python -m pipeline sweep" in project.refuses("sweep", "train.steps=100")
    swept = project.run("python", "-m", "pipeline", "sweep", "train.steps=100").stdout
    name = swept.splitlines()[2].split()[0]
    assert name != project.runs()[0]["name"]
    assert name in project.repro().stderr


def test_a_typo_in_a_models_argument_stops_a_sweep_before_any_trial(project):
    (project.root / "models/wide.py").write_text(
        "from models import softmax\n"
        "def build(shape, classes, units=1): return softmax.build(shape, classes)\n"
    )
    error = project.refuses("sweep", "model.name=wide,softmax", "model.units=1,2")
    assert "model.units is not a known key. Valid keys: name." in error
    assert len(project.runs()) == 3


@pytest.mark.slow
def test_trials_from_another_device_are_trained_again(project):
    assert "1 already done" in project.digitlab("sweep", "train.steps=100,20").stderr
    project.env["ONEDNN_MAX_CPU_ISA"] = "AVX"
    swept = project.digitlab("sweep", "train.steps=100,20")
    assert "0 already done" in swept.stderr
    assert "2 already done" in project.digitlab("sweep", "train.steps=100,20").stderr
    project.set(train__steps=20)
    assert project.repro().stderr.split("MLflow run ")[1].split()[0] in swept.stdout


@pytest.mark.slow
def test_a_large_model_sweeps_quietly_and_equals_repro(project):
    project.digitlab("log")  # notes that the store was copied
    project.set(model__name="expert", train__batch_size=500, train__steps=3, train__threads=4)
    swept = project.digitlab("sweep", "train.learning_rate=0.001,1e39")
    assert [line.split()[1] for line in swept.stderr.splitlines()] == ["2", "failed."]
    project.set(train__learning_rate=0.001)
    assert swept.stdout.splitlines()[2].split()[0] in project.repro().stderr


def test_a_sweep_ranks_resumes_and_equals_repro(project):
    axis = "train.learning_rate=0.0001,0.1,0.05,0.051,1e39"
    first = project.digitlab("sweep", axis)
    rows = [line.split() for line in first.stdout.splitlines()[2:7]]
    assert "2 already done" in first.stderr and "Warning" not in first.stderr
    assert [row[-1] for row in rows[:2]] == ["best", "tied"]
    assert (rows[3][1], len(rows[3]), rows[4][-1]) == ("0.0001", 4, "failed")
    assert "digitlab ui sweep-" in first.stdout and "test" not in first.stdout
    assert project.status() == ""
    tagged = [run for run in project.runs() if "sweep" in run]
    assert sorted(run["status"] for run in tagged) == ["FAILED", *["FINISHED"] * 4]
    ranks = {run["name"]: run[run["sweep"]] for run in tagged}
    assert [ranks[row[0]] for row in rows[:2] + rows[3:]] == ["1 best", "2 tied", "4", "5 failed"]

    second = project.digitlab("sweep", axis, "--apply")
    assert "5 already done" in second.stderr
    assert second.stdout.startswith(first.stdout)
    assert str(params.load(project.root).train.learning_rate) == rows[0][1]

    project.set(train__learning_rate=0.051)
    name = next(row[0] for row in rows if row[1] == "0.051")
    assert name in project.repro().stderr  # the name ends in the result's fingerprint
    assert len(project.runs()) == 6
    assert project.digitlab("compare", name).stdout.startswith("Equivalent")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_sweep_leaves_no_worker_behind(project, number):
    with project.start(
        "digitlab", "sweep", "train.steps=5,10000000", stderr=subprocess.PIPE
    ) as process:
        wait_until(lambda: [run["status"] for run in project.runs()] == ["FINISHED"] * 4)
        children = psutil.Process(process.pid).children()
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert children
    wait_until(lambda: all(not c.is_running() or c.status() == "zombie" for c in children))


def test_a_missing_cluster_gets_one_message(project):
    address = f"127.0.0.1:{free_port()}"
    assert "No Ray cluster" in project.refuses("sweep", "train.steps=3", "--ray", address)
    project.env["DIGITLAB_RAY"] = address
    assert "No Ray cluster" in project.run("python", "-m", "pipeline.stages.train", status=2).stderr


@pytest.mark.parametrize(
    ("nodes", "settings", "cpus", "gpus"),
    [
        ([{"CPU": 8, "GPU": 2}], {}, 1, 1),
        ([{"CPU": 8, "GPU": 2}], {"device": "cpu"}, 1, None),
        ([{"CPU": 8}], {"threads": 4}, 4, None),
        ([{"CPU": 2}, {"CPU": 3}], {"threads": 4}, 3, None),
        ([], {"threads": 4}, 1, None),
    ],
)
def test_a_task_asks_only_for_what_a_node_has(nodes, settings, cpus, gpus):
    options = cluster.task_options(nodes, params.Train(**settings))
    assert (options["num_cpus"], options.get("num_gpus")) == (cpus, gpus)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("os.kill(os.getpid(), 9)", "killed, most likely for lack of memory"),
        ("os._exit(7)", "ended unexpectedly (exit status 7)"),
        ("os.abort()", "ended unexpectedly (Aborted)"),
    ],
)
def test_a_worker_that_dies_is_reported_with_its_true_cause(project, line, cause):
    project.append("models/softmax.py", f"import os\n{line}\n")
    error = project.refuses("sweep", "train.steps=3")
    assert cause in error and ("memory" in error) == ("memory" in cause)


@pytest.mark.slow
def test_a_worker_that_cannot_load_tensorflow_says_so(project, tmp_path):
    (tmp_path / "keras.py").write_text("raise ImportError('a broken install')")
    project.env["PYTHONPATH"] = tmp_path
    assert "TensorFlow could not be loaded: a broken" in project.refuses("sweep", "train.steps=3")
