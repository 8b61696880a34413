"""Score each seed's predictions against the labels: from TrainOutputs to a Result."""

import numpy as np

from pipeline import files, project
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem
from pipeline.files import Files
from pipeline.results import result
from pipeline.results.result import Result
from pipeline.training import model_folder
from pipeline.training.output import TrainOutput
from pipeline.training.provenance import Provenance
from pipeline.verdict.predictions import Predictions


def score(provenance: Provenance, outputs: list[TrainOutput], dataset: Dataset) -> Result:
    if provenance.data.digest != dataset.info.digest:
        raise Problem("The models were trained on other data than outputs/ holds. Run `dvc repro`.")
    seeds = [output.seed for output in outputs]
    predictions, losses, content = {}, {}, {}
    for split in ("test", "validation"):
        predicted = np.stack([output.predicted[split] for output in outputs])
        predictions[split] = Predictions(seeds, predicted, dataset.labels[split])
        losses[split] = [round(output.losses[split], 6) for output in outputs]
        content[result.predictions_file(split)] = result.predictions_to_csv(predictions[split])
    content |= summary_files(predictions, losses, dataset.info.classes)
    content[result.CURVES] = result.curves_to_csv({output.seed: output.curve for output in outputs})

    kept = outputs[0]
    code = dict(sorted((provenance.code | project.code_digests("evaluate")).items()))
    return Result(
        provenance=provenance.with_fields(code=code, environment=kept.environment),
        model_sha256=model_folder.digest(kept.model),
        weights={output.seed: output.weights_sha256 for output in outputs},
        losses=losses,
        files={},
    ).with_files(content)


def summary_files(
    predictions: dict[str, Predictions], losses: dict[str, list[float]], classes: list[str]
) -> Files:
    """metrics.json and classes.json, from each split's predictions and losses."""
    metrics: dict[str, float] = {}
    by_class = {}
    for split in predictions:
        metrics |= _metrics(split, predictions[split], losses[split])
        by_class[split] = _precision_and_recall(predictions[split], classes)
    return {result.METRICS: files.to_json(metrics), result.CLASSES: files.to_json(by_class)}


def _metrics(split: str, predictions: Predictions, losses: list[float]) -> dict[str, float]:
    """Plain names describe the kept model. With one seed, an SD reads 0."""
    accuracies = predictions.accuracies
    values = {
        "error_pct": 100 * (1 - accuracies[0]),
        "error_pct_mean": 100 * (1 - accuracies.mean()),
        "accuracy": accuracies[0],
        "accuracy_mean": accuracies.mean(),
        "accuracy_std": predictions.accuracy_std or 0,
        "loss": losses[0],
        "loss_mean": np.mean(losses),
        "loss_std": np.std(losses, ddof=1) if len(losses) > 1 else 0,
    }
    return {f"{split}_{name}": round(float(value), 6) for name, value in values.items()}


def _precision_and_recall(predictions: Predictions, classes: list[str]) -> list[dict[str, object]]:
    """Over all seeds together."""
    counts = predictions.confusion(len(classes))
    return [
        {
            "class": name,
            "precision": _share(counts[label, label], counts[:, label].sum()),
            "recall": _share(counts[label, label], counts[label].sum()),
        }
        for label, name in enumerate(classes)
    ]


def _share(part: int, whole: int) -> float | None:
    return round(int(part) / int(whole), 4) if whole else None
