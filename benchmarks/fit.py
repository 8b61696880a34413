"""a team's own residual network, against plain `model.fit` with oneDNN on (about 6 minutes)"""

import shutil
from pathlib import Path

from benchmarks.harness import measure, show
from tests.helpers.sandbox import REPOSITORY, Project

CASES = ((8, 5), (16, 5), (32, 5), (32, 1))  # filters, seeds


def main(scratch: Path) -> None:
    project = Project.create(scratch)
    project.env = {"TF_ENABLE_ONEDNN_OPTS": 1, "DIGITLAB_CACHE_GB": 0}  # two cases share a seed
    shutil.copy(REPOSITORY / "tests/fixtures/residual.py", scratch / "models")
    project.set(model__name="residual", model__blocks=2)
    project.set(train__optimizer="adam", train__learning_rate=0.002, train__steps=400)
    project.repro("download")
    rows = []
    for filters, seeds in CASES:
        project.set(model__filters=filters, train__seeds=seeds)
        ours = measure(project, "python", "-m", "pipeline.stages.train").seconds
        theirs = measure(project, "python", REPOSITORY / "benchmarks/plain_fit.py").seconds
        rows.append([filters, seeds, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}x"])
    show(["Filters", "Seeds", "train stage, s", "`model.fit`, s", "Ratio"], rows)
