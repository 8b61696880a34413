"""each recipe in full, timing the whole train stage (about 13 minutes)"""

from pathlib import Path

from benchmarks.harness import measure, show
from pipeline.results.snapshot import Snapshot
from tests.helpers.sandbox import Project


def main(scratch: Path) -> None:
    project, found = Project.create(scratch), {}
    project.repro("download")
    for name in ("softmax", "cnn", "deep", "expert"):
        project.digitlab("use", name)
        seconds = measure(project, "dvc", "repro", "train").seconds
        project.repro()
        accuracies = Snapshot(scratch).read_result(name).predictions("test").scores()
        found[name] = accuracies, seconds / len(accuracies)
    rows = [
        [
            name,
            len(a),
            f"{a.mean():.2%}",
            f"{a.min():.2%}",
            f"{each:.1f}",
            f"{found['expert'][1] / each:.1f}x",
        ]
        for name, (a, each) in found.items()
    ]
    show(["Recipe", "Seeds", "Test accuracy", "Lowest", "Seconds a seed", "Against expert"], rows)
