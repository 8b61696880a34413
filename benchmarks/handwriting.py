"""1,000 test digits redrawn as photos and scans, against the originals (about 2 minutes)"""

import io
from pathlib import Path

import pandas as pd

from benchmarks.harness import mnist, show
from tests.redraw import STYLES, redraw_all
from tests.sandbox import Project

CHOSEN = slice(5000, 6000)  # none of those that the tests use


def main(scratch: Path) -> None:
    project, data = Project.create(scratch), mnist()
    project.repro()
    redraw_all(data.pictures("test")[CHOSEN], scratch / "photos", seed=1)
    said = pd.read_csv(io.StringIO(project.digitlab("predict", "photos", "--format", "csv").stdout))
    table = pd.read_csv(scratch / "results/test_predictions.csv")[CHOSEN].reset_index()
    right = pd.DataFrame({"original": table["seed_0"], "redrawn": said["label"]}).eq(
        table["label"], axis=0
    )
    groups = [*right.groupby(lambda row: STYLES[row % len(STYLES)]), ("all", right)]
    show(
        ["Style", "Originals", "Redrawn"],
        [[name, *map("{:.1%}".format, g.mean())] for name, g in groups],
    )
