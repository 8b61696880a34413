"""kill -9 at 54 seeded moments, each followed by a run that must succeed (about 8 minutes)"""

from pathlib import Path

import numpy as np

from benchmarks.harness import show
from tests.helpers.kills import SPANS, kill_and_recover
from tests.helpers.sandbox import Project

ROUNDS = 9


def main(scratch: Path) -> None:
    project, random, rows = Project.small(scratch), np.random.default_rng(0), []
    project.repro()
    project.commit()
    rates = (round(0.2 + n / 1000, 3) for n in range(1000))
    for where in SPANS:
        kills = runs = 0
        while kills < ROUNDS:  # a command that ends before its kill does not count
            kills += kill_and_recover(project, where, random, next(rates))
            runs += 1
        rows.append([where, kills, f"{runs} of {runs}"])
    show(["Killed in", "Kills", "Recovered, with one run for each result"], rows)
