"""edit the learning rate, then `dvc repro`, in turn with the baseline (about 6 minutes)"""

import re
from pathlib import Path
from statistics import median

from benchmarks.harness import Cost, baseline, measure, show
from tests.sandbox import Project

RATES = (0.45, 0.4, 0.35, 0.3, 0.25)  # each is new, so no run cache helps anyone


def main(scratch: Path) -> None:
    ours = Project.create(scratch / "digitlab")
    ours.repro()
    ours.commit()
    projects = {
        "digitlab, five seeds": ours,
        "baseline, one seed": baseline(scratch / "baseline"),
        "tuned baseline, one seed": baseline(scratch / "tuned", tuned=True),
    }
    costs: dict[str, list[Cost]] = {name: [] for name in projects}
    for rate in RATES:
        for name, project in projects.items():
            path = project.root / "params.yaml"
            path.write_text(
                re.sub(r"learning_rate: \S+", f"learning_rate: {rate}", path.read_text())
            )
            costs[name].append(measure(project, "dvc", "repro"))
    times = {name: [cost.seconds for cost in costs[name]] for name in costs}
    unit = median(next(iter(times.values())))
    rows = [
        [
            name,
            f"{median(t):.1f}",
            f"{min(t):.1f} to {max(t):.1f}",
            f"{median(t) / unit:.1f}x",
            f"{max(c.peak for c in costs[name]):.2f}",
        ]
        for name, t in times.items()
    ]
    show(["Pipeline", "Median, s", "Range, s", "Ratio", "Peak GB"], rows)
