"""evaluate: draw the charts, write results/, and print the scores."""

from pathlib import Path

from pipeline import files, project
from pipeline.cli import process
from pipeline.data.dataset import SCORED, Dataset
from pipeline.errors import Problem
from pipeline.report import figures, phrases
from pipeline.results.result import Result
from pipeline.training.output import TrainOutput


def main() -> None:
    root = Path.cwd()
    dataset = Dataset.load(root / project.DATASET)
    result = Result.open(files.read(root / project.SEEDS), project.SEEDS)
    if result.provenance.data.digest != dataset.info.digest:
        raise Problem("The models were trained on other data than outputs/ holds. Run `dvc repro`.")
    first_seed = TrainOutput.from_bytes((root / project.FIRST_SEED).read_bytes())
    files.write(root / project.RESULTS, figures.add_to(result, first_seed, dataset).files)

    metrics, seeds = result.metrics, len(result.seeds)
    for split in SCORED:
        line = f"{split} accuracy {metrics[f'{split}_accuracy']:.2%}"
        if seeds > 1:
            mean, std = metrics[f"{split}_accuracy_mean"], metrics[f"{split}_accuracy_std"]
            line += f" (mean of {seeds} seeds {mean:.2%}, SD {100 * std:.2f})"
        print(line)
    if fault := phrases.no_better_than_guessing(result.predictions("test"), "accuracy"):
        print(f"This model {fault}. Try a lower train.learning_rate, or another model.")


if __name__ == "__main__":
    process.run(main)
