"""evaluate: score the predictions, and write results/."""

from pathlib import Path

from pipeline.cli import process


def main() -> None:
    """It imports only now, since a standby process usually does the work."""
    from pipeline import files, project
    from pipeline.data.dataset import SCORED, Dataset
    from pipeline.report import figures, phrases
    from pipeline.results import scoring
    from pipeline.training import output

    root = Path.cwd()
    dataset = Dataset.load(root / project.DATASET)
    provenance, outputs = output.load(root)
    result = figures.add_to(scoring.score(provenance, outputs, dataset), outputs[0], dataset)
    files.write(root / project.RESULTS, result.files)

    metrics = result.metrics
    for split in SCORED:
        line = f"{split} accuracy {metrics[f'{split}_accuracy']:.2%}"
        if len(outputs) > 1:
            mean, std = metrics[f"{split}_accuracy_mean"], metrics[f"{split}_accuracy_std"]
            line += f" (mean of {len(outputs)} seeds {mean:.2%}, SD {100 * std:.2f})"
        print(line)
    test = result.predictions("test")
    score, guessing = float(test.scores().mean()), test.guessing_score("accuracy")
    if fault := phrases.no_better_than_guessing(score, guessing):
        print(f"This model {fault}. Try a lower train.learning_rate, or another model.")


if __name__ == "__main__":
    process.run(main)
