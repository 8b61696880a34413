"""kill -9 a command's whole process group at a chosen moment, then check that all recovers."""

import os
import signal
import subprocess
import time
from contextlib import suppress

# Where to kill, and for about how many seconds that goes on.
SPANS = {
    "download": 0.35,
    "train": 2.0,
    "evaluate": 0.15,
    "log": 0.25,
    "creation": 0.6,
    "sweep": 1.5,
}


def kill_and_recover(project, where, random, rate, share=1.0):
    """Whether the kill landed within that work, at a moment in this share of its usual span.

    `rate` must be new to the project, so that there is work to interrupt.
    """
    rates = [str(rate)]
    command = ["dvc", "repro", "--force"]
    if where == "sweep":
        rates += [str(round(rate + step * 1e-5, 8)) for step in range(1, 6)]
        command = ["digitlab", "sweep", f"train.learning_rate={','.join(rates)}"]
    else:
        project.set(train__learning_rate=rate)
    if where == "creation":
        (project.root / "mlflow.db").unlink(missing_ok=True)
    before = project.finished() if (project.root / "mlflow.db").exists() else []

    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with project.start(*command, start_new_session=True, **streams) as process:
        if where == "creation":
            while process.poll() is None and not (project.root / "mlflow.db.draft").exists():
                time.sleep(0.01)
        elif where == "sweep":
            while process.poll() is None and len(project.runs()) == len(before):
                time.sleep(0.02)
        else:
            next(line for line in process.stdout if f"stages.{where}" in line)
        time.sleep(random.uniform(0, share * SPANS[where]))
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        later_output = process.stdout.read()
    has_landed = process.returncode == -signal.SIGKILL
    if where == "creation":
        has_landed &= not (project.root / "mlflow.db").exists()
    elif where != "sweep":
        has_landed &= "Running stage" not in later_output and "To track" not in later_output
    if not (project.root / "dvc.lock").stat().st_size:  # DVC rewrites it in place: see the docs
        project.run("git", "checkout", "dvc.lock")
    project.run(*command) if where == "sweep" else project.repro()
    assert project.finished() == sorted(before + rates)
    return has_landed
