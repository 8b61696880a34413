"""A real project in a scratch folder, driven as a user would. Benchmarks use it too."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from pipeline import params
from pipeline.commands import edit_params, use
from tests.helpers import warm

REPOSITORY = Path(__file__).parents[2]
PARTS = ["pipeline", "models", "datasets", "recipes", "params.yaml", "dvc.yaml", "requirements.txt"]
PARTS += [".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore", ".gitattributes"]
BIN = Path(sys.executable).parent


def environment(**extra):
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("DVC_", "MLFLOW_", "GIT_", "TF_"))
    }
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    if os.path.isdir(mirror := inherited.get("DIGITLAB_MIRROR", "")):
        inherited["DIGITLAB_MIRROR"] = os.path.abspath(mirror)
    identity = {"NAME": "Tests", "EMAIL": "tests@example.com"}
    return {
        **inherited,
        **{f"GIT_{r}_{k}": v for r in ("AUTHOR", "COMMITTER") for k, v in identity.items()},
        "GIT_CONFIG_GLOBAL": os.devnull,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "DVC_NO_ANALYTICS": "1",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        **{key: str(value) for key, value in extra.items()},
    }


def blobs(count, side=8, classes=3, seed=0):
    """Noisy copies of one pattern a class: learnable, but not perfectly."""
    patterns = np.random.default_rng(99).uniform(90, 165, (classes, side, side))
    random = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    images = patterns[labels] + random.normal(0, 70, (count, side, side))
    return images.clip(0, 255).astype(np.uint8), labels


def pretend_installed(project, folder, library, version):
    """Metadata that comes first on the path, so the library reports this version."""
    metadata = folder / f"{library}-{version}.dist-info/METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text(f"Name: {library}\nVersion: {version}\n")
    project.env["PYTHONPATH"] = folder


@dataclass
class Project:
    root: Path
    env: dict = field(default_factory=dict)
    warm_commands: ClassVar[Path | None] = None  # see warm.py

    @classmethod
    def create(cls, root):
        """This repository's code and settings, with no result yet."""
        for part in PARTS:
            (root / part).parent.mkdir(parents=True, exist_ok=True)
            copy = shutil.copytree if (REPOSITORY / part).is_dir() else shutil.copy2
            copy(REPOSITORY / part, root / part)
        project = cls(root)
        project.run("git", "init", "--quiet", "--initial-branch=main")
        use.use(root, "softmax")
        project.set(data__source="datasets/mnist.yaml", data__holdout=0.1, train__device="auto")
        return project

    @classmethod
    def small(cls, root):
        project = cls.create(root)
        project.use_blobs()
        return project

    def use_blobs(self):
        (x, y), (x_test, y_test) = blobs(900), blobs(600, seed=1)
        np.savez(self.root / "blobs.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
        self.set(
            data__source="blobs.npz", train__steps=100, train__seeds=3, train__learning_rate=0.1
        )

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        (root / ".dvc/tmp/btime").unlink(missing_ok=True)
        return Project(root)

    def clone(self, root, *options):
        self.run("git", "clone", "--quiet", *options, self.root.as_uri(), root)
        return Project(root)

    def start(self, *command, **options):
        options = {"cwd": self.root, "env": environment(**self.env), "text": True} | options
        return subprocess.Popen([*map(str, command)], **options)

    def run(self, *command, status=0, **options):
        needs_a_cold_start = any(name.startswith(warm.READ_AT_IMPORT) for name in self.env)
        if self.warm_commands and command[0] in warm.MODULES and not needs_a_cold_start:
            options["env"] = environment(**self.env)
            options["env"]["PATH"] = f"{self.warm_commands}:{options['env']['PATH']}"
        with self.start(
            *command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
        ) as process:
            out, err = process.communicate()
        assert status is None or process.returncode == status, f"{command}\n{out[-2000:]}\n{err}"
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def digitlab(self, *arguments, **options):
        return self.run("digitlab", *arguments, **options)

    def refuses(self, *arguments):
        """The message of a command that could not do its job."""
        done = self.digitlab(*arguments, status=2)
        assert not done.stdout
        return done.stderr

    def repro(self, *arguments, **options):
        return self.run("dvc", "repro", *arguments, **options)

    def set(self, **values):
        edit_params.set_values(
            self.root, {key.replace("__", "."): value for key, value in values.items()}
        )

    def params(self):
        return params.load(self.root)

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "Change")
        return self.run("git", "rev-parse", "HEAD").stdout.strip()

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))

    def append(self, name, text):
        with (self.root / name).open("a") as file:
            file.write(text)

    def status(self):
        return self.run("git", "status", "--porcelain").stdout

    def json(self, name):
        return json.loads((self.root / name).read_text())

    def sql(self, query, *values):
        with closing(sqlite3.connect(self.root / "mlflow.db")) as connection, connection:
            return connection.execute(query, values).fetchall()

    def runs(self):
        """The store's active runs, oldest first, read without any of digitlab's code."""
        query = "SELECT run_uuid, name, status FROM runs WHERE lifecycle_stage = 'active'"
        return [
            {"id": run, "name": name, "status": status}
            | dict(self.sql("SELECT key, value FROM tags WHERE run_uuid = ?", run))
            | dict(self.sql("SELECT key, value FROM params WHERE run_uuid = ?", run))
            for run, name, status in self.sql(f"{query} ORDER BY start_time")
        ]

    def finished(self, key="train.learning_rate"):
        """One value for each active run, all of which must be finished."""
        runs = self.runs()
        assert {run["status"] for run in runs} <= {"FINISHED"}
        return sorted(run[key] for run in runs)
