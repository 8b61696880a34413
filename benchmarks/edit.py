"""edit the learning rate, then `dvc repro` or `watch`, beside the baseline (about 6 minutes)"""

import re
import subprocess
import time
from pathlib import Path
from statistics import median

from benchmarks.harness import Cost, baseline, measure, resident, show
from tests.helpers.sandbox import Project

WATCH = "digitlab watch, five seeds"
RATES = (0.45, 0.4, 0.35, 0.3, 0.25)  # each is new, so no run cache helps anyone


def set_rate(project: Project, rate: float) -> None:
    path = project.root / "params.yaml"
    path.write_text(re.sub(r"learning_rate: \S+", f"learning_rate: {rate}", path.read_text()))


def edit_and_repro(project: Project, rate: float) -> Cost:
    set_rate(project, rate)
    return measure(project, "dvc", "repro")


def save_to_verdict(project: Project, watch: subprocess.Popen, rate: float) -> Cost:
    start = time.perf_counter()
    set_rate(project, rate)
    while "against HEAD" not in watch.stdout.readline():
        assert watch.poll() is None
    return Cost(time.perf_counter() - start, [resident(watch.pid)])


def main(scratch: Path) -> None:
    ours = Project.create(scratch / "digitlab")
    ours.repro()
    ours.commit()
    projects = {
        "dvc repro, five seeds": ours,
        "baseline, one seed": baseline(scratch / "baseline"),
        "tuned baseline, one seed": baseline(scratch / "tuned", tuned=True),
    }
    watched = ours.copy(scratch / "watched")
    costs: dict[str, list[Cost]] = {name: [] for name in (WATCH, *projects)}
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with watched.start("digitlab", "watch", **quiet) as watch:
        watch.stdout.readline()
        for rate in RATES:
            for name, project in projects.items():
                if "baseline" in name:
                    costs[name].append(edit_and_repro(project, rate))
            for nearby in (rate, rate + 0.01, rate + 0.02):  # the quick ones need more samples
                for name, project in projects.items():
                    if "baseline" not in name:
                        costs[name].append(edit_and_repro(project, nearby))
                costs[WATCH].append(save_to_verdict(watched, watch, nearby + 0.005))
        watch.terminate()
    times = {name: [cost.seconds for cost in costs[name]] for name in costs}
    peers = [median(times[name]) for name in times if "baseline" in name]
    rows = [
        [
            name,
            f"{median(t):.2f}",
            f"{min(t):.1f} to {max(t):.1f}",
            *(f"{peer / median(t):.1f}x" for peer in peers),
            f"{max(c.peak for c in costs[name]):.2f}",
        ]
        for name, t in times.items()
    ]
    show(["Pipeline", "Median, s", "Range, s", "Against the baseline", "Tuned", "Peak GB"], rows)
