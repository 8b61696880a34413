"""Score each seed's predictions against the labels: from Trained to a Result."""

import numpy as np

from pipeline import drawing, files, provenance
from pipeline.console import Problem
from pipeline.data.dataset import Dataset
from pipeline.files import Array
from pipeline.results import CURVE_COLUMNS, Answers, Result, summarise
from pipeline.trained import Trained, log_softmax, loss_and_accuracy

MISTAKES = 30
TEMPLATES = 40


def score(trained: Trained, dataset: Dataset) -> Result:
    record, classes = trained.record, dataset.about.classes
    if record.data.digest != dataset.about.digest:
        raise Problem("The models were trained on other data than outputs/ holds. Run `dvc repro`.")
    seeds = list(record.weights)
    metrics: dict[str, float] = {}
    content, losses, per_class, answers = {}, {}, {}, {}
    for split in ("test", "validation"):
        labels, logits = dataset.labels[split], trained.logits[split]
        answers[split] = Answers(seeds, labels, logits.argmax(axis=2))
        losses[split] = [round(loss_and_accuracy(seed, labels)[0], 6) for seed in logits]
        metrics |= summarise(split, answers[split], losses[split])
        per_class[split] = _precision_and_recall(answers[split], classes)
        content[f"{split}_predictions.csv"] = answers[split].to_csv()
    test = answers["test"]
    content |= {
        "metrics.json": files.to_json(metrics),
        "classes.json": files.to_json(per_class),
        "curves.csv": _curves_csv(seeds, trained.curves),
        "curves.png": drawing.curves({"": trained.curves}),
        "confusion.png": drawing.confusion(
            _confusion(test.labels, test.predictions[0], classes), classes
        ),
        "mistakes.png": _mistakes(trained.logits["test"][0], dataset),
        "weights.png": _weights(trained.kernel, dataset),
    }
    code = dict(sorted((provenance.code("evaluate") | record.code).items()))
    return Result.seal(record.model_copy(update={"code": code}), losses, content)


def _confusion(labels: Array, predictions: Array, classes: list[str]) -> Array:
    """Counts by (true, predicted) class."""
    cells = (labels * len(classes) + predictions).ravel()
    return np.bincount(cells, minlength=len(classes) ** 2).reshape(len(classes), -1)


def _precision_and_recall(answers: Answers, classes: list[str]) -> list[dict[str, object]]:
    """Over all seeds together. A share of nothing is null."""
    counts = _confusion(answers.labels, answers.predictions, classes)

    def share(hits: int, total: int) -> float | None:
        return round(hits / total, 4) if total else None

    sums = (counts.diagonal().tolist(), counts.sum(axis=0).tolist(), counts.sum(axis=1).tolist())
    return [
        {"class": name, "precision": share(hits, said), "recall": share(hits, present)}
        for name, hits, said, present in zip(classes, *sums, strict=True)
    ]


def _curves_csv(seeds: list[int], curves: Array) -> bytes:
    lines = [
        ",".join([str(seed), str(int(step)), *(f"{value:.5f}" for value in values)])
        for seed, curve in zip(seeds, curves, strict=True)
        for step, *values in curve
    ]
    return "\n".join([",".join(CURVE_COLUMNS), *lines, ""]).encode()


def _mistakes(logits: Array, dataset: Dataset) -> bytes:
    labels, classes, said = dataset.labels["test"], dataset.about.classes, logits.argmax(axis=1)
    wrong = np.flatnonzero(said != labels)
    confidence = np.exp(log_softmax(logits[wrong]).max(axis=1))
    tiles = [
        (
            drawing.ink(dataset.pictures("test")[wrong[i]]),
            f"is {classes[labels[wrong[i]]]}\nsaid {classes[said[wrong[i]]]}\n{confidence[i]:.1%}",
        )
        for i in np.argsort(-confidence, kind="stable")[:MISTAKES]
    ]
    return drawing.gallery(f"The most confident of {len(wrong):,} test mistakes", tiles)


def _weights(kernel: Array, dataset: Dataset) -> bytes:
    about, title = dataset.about, "First-layer weights"
    names = [str(unit) for unit in range(kernel.shape[-1])]
    if kernel.shape == (about.shape[0] * about.shape[1], len(about.classes)):
        title, names = "Each class's weights", about.classes
    if kernel.ndim == 4:
        maps = np.moveaxis(kernel[:, :, 0], -1, 0)
    elif kernel.ndim == 2 and len(kernel) == about.shape[0] * about.shape[1]:
        maps = kernel.T.reshape(-1, *about.shape)
    else:
        maps = np.empty((0, 1, 1))
    scale = float(np.abs(kernel).max()) or 1
    tiles = [(drawing.signed(m / scale), n) for m, n in zip(maps[:TEMPLATES], names, strict=False)]
    return drawing.gallery(f"{title}: blue counts for, orange against", tiles)
