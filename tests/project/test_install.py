"""The wheel, in an environment of its own that borrows only the libraries of this one."""

import shutil
import site
import sys

import pytest

from tests.helpers.sandbox import REPOSITORY, Project


@pytest.fixture
def installed(tmp_path):
    """A shell whose `digitlab` and `python` come from the wheel, and the package's folder."""
    shell, environment = Project(tmp_path), tmp_path / "environment"
    shell.run(
        sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=REPOSITORY
    )
    shell.run(sys.executable, "-m", "venv", "--without-pip", environment)
    options = ["--python", environment / "bin/python", "install", "--no-deps", "--no-index"]
    shell.run(sys.executable, "-m", "pip", *options, *tmp_path.glob("*.whl"))
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(site.getsitepackages()[0])
    shell.env["PATH"] = f"{environment / 'bin'}:{shell.run('printenv', 'PATH').stdout.strip()}"
    return shell, packages / "pipeline"


@pytest.mark.slow
def test_a_new_project_from_the_wheel(installed, history):
    shell, package = installed
    shell.digitlab("init", "mon projet d'été")
    project = Project(shell.root / "mon projet d'été", shell.env)
    assert "experiment: mon projet d'été" in (project.root / "params.yaml").read_text()
    assert (project.root / ".github/workflows/digitlab.yaml").exists()
    location = shell.run("python", "-c", "import digitlab; print(digitlab.__file__)").stdout
    assert location.startswith(str(package.parent))
    for name in ("datasets/mnist.yaml", "recipes/cnn.yaml", "models/cnn.py"):
        assert (project.root / name).read_bytes() == (REPOSITORY / name).read_bytes()
    for name in ("blobs.npz", "params.yaml"):
        shutil.copy(history.root / name, project.root)
    assert "already has params.yaml" in shell.refuses("init", project.root)
    assert "blobs.npz" in (project.root / "params.yaml").read_text()

    project.repro()
    project.commit()
    assert "stages.train" not in project.repro().stdout
    assert "identical bits" in project.digitlab("verify", "HEAD").stdout
    assert "1 already done" in project.digitlab("sweep", "train.learning_rate=0.1,0.0001").stderr
    assert project.digitlab("compare", "main", project.runs()[-1]["name"]).stdout.startswith(
        "Worse"
    )
    assert project.status() == ""

    with (package / "data/sources.py").open("a") as code:  # a release with new readers
        code.write("# changed\n")
    assert project.digitlab("compare", "main").stdout.startswith("Equivalent")
    assert "identical bits" in project.digitlab("verify", "HEAD").stdout
    again = project.repro().stdout
    assert "stages.download" in again and "stages.train" not in again

    with (package / "training/loop.py").open("a") as code:  # an upgrade
        code.write("# changed\n")
    assert "the code changed" in project.refuses("compare", "main")
    assert "as after an upgrade" in project.digitlab("verify", "HEAD").stdout
    assert "stages.train" in project.repro().stdout
    assert "pipeline/training/loop.py" in project.digitlab("compare", "main").stdout
