"""Score each seed's predictions against the labels: from TrainOutputs to a Result."""

import numpy as np

from pipeline import files, project
from pipeline.data.dataset import Dataset
from pipeline.errors import Problem
from pipeline.files import Array
from pipeline.results import result
from pipeline.results.result import Result
from pipeline.training import model_folder
from pipeline.training.output import TrainOutput
from pipeline.training.provenance import Provenance
from pipeline.verdict.predictions import METRICS, Predictions


def score(provenance: Provenance, outputs: list[TrainOutput], dataset: Dataset) -> Result:
    if provenance.data.digest != dataset.info.digest:
        raise Problem("The models were trained on other data than outputs/ holds. Run `dvc repro`.")
    seeds = [output.seed for output in outputs]
    predictions, losses, content = {}, {}, {}
    for split in ("test", "validation"):
        predicted = np.stack([output.predicted[split] for output in outputs])
        predictions[split] = Predictions(seeds, predicted, dataset.labels[split])
        losses[split] = [round(output.losses[split], 6) for output in outputs]
        table = result.predictions_to_csv(predictions[split])
        content[result.predictions_file(split)] = result.with_sources(table, dataset.sources[split])
    content[result.EXAMPLES] = result.examples_to_npy(dataset)
    content[result.METRICS] = files.to_json(_all_metrics(predictions, losses))
    content[result.CLASSES] = files.to_json(_all_classes(predictions, dataset.info.classes))
    content[result.CURVES] = result.curves_to_csv({output.seed: output.curve for output in outputs})

    kept = outputs[0]
    code = dict(sorted((provenance.code | project.code_digests("evaluate")).items()))
    return Result(
        provenance=provenance.with_fields(code=code, environment=kept.environment),
        model_sha256=model_folder.digest(kept.model),
        weights={output.seed: output.weights_sha256 for output in outputs},
        first_losses={output.seed: output.first_losses for output in outputs},
        losses=losses,
        files={},
    ).with_files(content)


def recount_metrics(scored: Result) -> dict[str, float]:
    """What metrics.json should hold."""
    return _all_metrics(
        {split: scored.predictions(split) for split in scored.losses}, scored.losses
    )


def recount_classes(scored: Result) -> dict[str, list[dict[str, object]]]:
    """What classes.json should hold."""
    predictions = {split: scored.predictions(split) for split in scored.losses}
    return _all_classes(predictions, scored.provenance.data.classes)


def _all_metrics(
    predictions: dict[str, Predictions], losses: dict[str, list[float]]
) -> dict[str, float]:
    """Plain names describe the kept model. With one seed, an SD reads 0."""
    metrics = {}
    for split in predictions:
        by_seed: dict[str, Array] = {name: predictions[split].scores(name) for name in METRICS}
        by_seed["loss"] = np.array(losses[split])
        metrics[f"{split}_error_pct"] = 100 * (1 - by_seed["accuracy"][0])
        metrics[f"{split}_error_pct_mean"] = 100 * (1 - by_seed["accuracy"].mean())
        for name, values in by_seed.items():
            metrics[f"{split}_{name}"] = values[0]
            metrics[f"{split}_{name}_mean"] = values.mean()
            metrics[f"{split}_{name}_std"] = values.std(ddof=1) if len(values) > 1 else 0
    return {name: round(float(value), 6) for name, value in metrics.items()}


def _all_classes(
    predictions: dict[str, Predictions], classes: list[str]
) -> dict[str, list[dict[str, object]]]:
    return {split: _precision_and_recall(predictions[split], classes) for split in predictions}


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
