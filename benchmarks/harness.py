"""Time whole processes, and set up the baseline."""

import gzip
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from pipeline import params
from pipeline.data import fetch, manifest, sources
from pipeline.data.dataset import Dataset
from pipeline.report import tables
from tests.helpers.sandbox import REPOSITORY, Project


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: list[float]  # GB in the process and all its children, ten times a second

    @property
    def peak(self) -> float:
        return max(self.memory, default=0)


def resident(pid: int) -> float:
    """GB in this process and all its children."""
    with suppress(psutil.Error):
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        return sum(member.memory_info().rss for member in family) / 1e9
    return 0


def measure(project: Project, *command: object, status: int = 0) -> Cost:
    memory: list[float] = []
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(0.1):
            memory.append(resident(process.pid))

    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = project.start(*command, stdout=subprocess.DEVNULL, stderr=log)
        threading.Thread(target=watch).start()
        process.wait()
        seconds = time.perf_counter() - start
        ended.set()
        log.seek(0)
        assert process.returncode == status, f"{command}\n{log.read()}"
    return Cost(seconds, memory)


def show(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(tables.lay_out(headers, rows, "markdown"), flush=True)


def mnist() -> Dataset:
    return sources.prepare(params.Data(), REPOSITORY)


def baseline(root: Path, tuned: bool = False) -> Project:
    """The usual pipeline, run once and committed, with its MNIST served from a folder."""
    shutil.copytree(REPOSITORY / "benchmarks" / "baseline", root)
    listed = manifest.load(REPOSITORY / "datasets" / "mnist.yaml")
    cache, mirror = fetch.fetch(listed, REPOSITORY), root.with_name(f"{root.name}-mnist")
    mirror.mkdir()
    for file in listed.files:
        (mirror / file.file).write_bytes(gzip.compress((cache / file.sha256).read_bytes(), 1))
    project = Project(root, {"MNIST_URL": mirror.as_uri()})
    project.run("git", "init", "--quiet")
    project.run("dvc", "init", "--quiet")
    shutil.copy(REPOSITORY / ".dvc" / "config", root / ".dvc")
    (root / ".gitignore").write_text("/mlflow.db\n/mlruns\n")
    if tuned:
        project.edit("params.yaml", "tuned: false", "tuned: true")
    project.repro()
    project.commit()
    return project
