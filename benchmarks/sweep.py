"""20 settings against the baseline's queue, and memory over 200 trials (about 20 minutes)"""

from pathlib import Path

import numpy as np

from benchmarks.harness import baseline, measure, show
from tests.helpers.sandbox import Project

GRID = {"learning_rate": "0.05,0.1,0.2,0.3,0.4", "batch_size": "50,100,150,200"}


def main(scratch: Path) -> None:
    ours = Project.create(scratch / "digitlab")
    ours.repro()
    cost = measure(ours, "digitlab", "sweep", *(f"train.{k}={v}" for k, v in GRID.items()))
    assert len(ours.finished()) == 21
    rows = [["digitlab sweep, five seeds", f"{cost.seconds:.0f}", "1.0x"]]
    for workers in (1, 2):
        peer = baseline(scratch / f"baseline-{workers}")
        settings = [part for key, values in GRID.items() for part in ("-S", f"{key}={values}")]
        seconds = measure(peer, "dvc", "exp", "run", "--queue", *settings).seconds
        seconds += measure(peer, "dvc", "exp", "run", "--run-all", "--jobs", workers).seconds
        assert len(peer.run("dvc", "exp", "list", "--name-only").stdout.split()) == 20
        rows.append(
            [
                f"baseline queue, one seed, --jobs {workers}",
                f"{seconds:.0f}",
                f"{seconds / cost.seconds:.1f}x",
            ]
        )
    show(["20 settings", "Seconds", "Ratio"], rows)

    seeds = ",".join(map(str, range(200)))
    memory = measure(ours, "digitlab", "sweep", "train.steps=100", f"train.seed={seeds}").memory
    quarters = ", ".join(f"{np.median(part):.2f}" for part in np.array_split(memory, 4))
    print(f"\nMedian GB in each quarter of 200 trials: {quarters}")
