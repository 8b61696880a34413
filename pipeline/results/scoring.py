"""Score each seed's predictions against the labels, and make a Result."""

import numpy as np

from pipeline import files
from pipeline.data.dataset import Dataset
from pipeline.files import Array, Files
from pipeline.results import result
from pipeline.results.result import Result
from pipeline.training import model_folder
from pipeline.training.output import TrainOutput
from pipeline.training.provenance import Provenance
from pipeline.verdict.predictions import METRICS, Predictions


def score(
    provenance: Provenance, outputs: list[TrainOutput], model: Files, dataset: Dataset
) -> Result:
    seeds = [output.seed for output in outputs]
    losses, content = {}, {}
    for split in ("test", "validation"):
        predicted = np.stack([output.predicted[split] for output in outputs])
        table = result.predictions_to_csv(Predictions(seeds, predicted, dataset.labels[split]))
        content[result.predictions_file(split)] = result.with_sources(table, dataset.sources[split])
        losses[split] = [round(output.losses[split], 6) for output in outputs]
    content[result.EXAMPLES] = result.examples_to_npy(dataset)
    content[result.CURVES] = result.curves_to_csv({output.seed: output.curve for output in outputs})

    scored = Result(
        provenance=provenance,
        model_sha256=model_folder.digest(model),
        weights={output.seed: output.weights_sha256 for output in outputs},
        first_losses={output.seed: output.first_losses for output in outputs},
        losses=losses,
        files=content,
    )
    figures = {result.METRICS: count_metrics(scored), result.CLASSES: count_classes(scored)}
    return scored.with_files({name: files.to_json(figures[name]) for name in figures})


def count_metrics(scored: Result) -> dict[str, float]:
    """A name without _mean or _std describes the kept model. With one seed, the SD is 0."""
    metrics = {}
    for split, losses in scored.losses.items():
        predictions = scored.predictions(split)
        by_seed: dict[str, Array] = {name: predictions.scores(name) for name in METRICS}
        by_seed["loss"] = np.array(losses)
        metrics[f"{split}_error_pct"] = 100 * (1 - by_seed["accuracy"][0])
        metrics[f"{split}_error_pct_mean"] = 100 * (1 - by_seed["accuracy"].mean())
        for name, values in by_seed.items():
            metrics[f"{split}_{name}"] = values[0]
            metrics[f"{split}_{name}_mean"] = values.mean()
            metrics[f"{split}_{name}_std"] = values.std(ddof=1) if len(values) > 1 else 0
    return {name: round(float(value), 6) for name, value in metrics.items()}


def count_classes(scored: Result) -> dict[str, list[dict[str, object]]]:
    classes = scored.provenance.data.classes
    return {s: _precision_and_recall(scored.predictions(s), classes) for s in scored.losses}


def _precision_and_recall(predictions: Predictions, classes: list[str]) -> list[dict[str, object]]:
    """Count the answers of all seeds together."""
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
