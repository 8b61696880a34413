"""evaluate: score the predictions, and write results/."""

from pathlib import Path

from pipeline import console, files, project, scoring
from pipeline.data.dataset import SCORED, Dataset
from pipeline.trained import Trained


def main() -> None:
    result = scoring.score(Trained.load(Path(project.SEEDS)), Dataset.load(Path(project.DATASET)))
    files.write(Path(project.RESULTS), result.files)
    metrics, seeds = result.metrics, len(result.record.weights)
    for split in SCORED:
        mean, spread = metrics[f"{split}_accuracy_mean"], 100 * metrics[f"{split}_accuracy_std"]
        noise = f" (mean of {seeds} seeds {mean:.2%}, SD {spread:.2f})" if seeds > 1 else ""
        print(f"{split} accuracy {metrics[f'{split}_accuracy']:.2%}{noise}")


if __name__ == "__main__":
    console.run(main)
