"""The four pictures in results/: the learning curves, and three views of the kept model."""

import numpy as np

from pipeline.data.dataset import Dataset, DatasetInfo
from pipeline.files import Array
from pipeline.report import charts
from pipeline.report.canvas import image_tile, signed_tile
from pipeline.results.result import Result
from pipeline.training.output import TrainOutput
from pipeline.verdict.predictions import Predictions

SHOWN_MISTAKES = 30
SHOWN_WEIGHTS = 40


def add_to(result: Result, kept: TrainOutput, dataset: Dataset) -> Result:
    classes = dataset.info.classes
    predictions = Predictions([kept.seed], kept.predicted["test"][None], dataset.labels["test"])
    return result.with_files(
        {
            "curves.png": charts.learning_curves(result),
            "confusion.png": charts.confusion(predictions.confusion(len(classes)), classes),
            "mistakes.png": _mistakes(kept, dataset),
            "weights.png": _weights(kept.first_kernel, dataset.info),
        }
    )


def _mistakes(kept: TrainOutput, dataset: Dataset) -> bytes:
    classes, labels = dataset.info.classes, dataset.labels["test"]
    predicted, confidence = kept.predicted["test"], kept.test_confidence
    wrong = np.flatnonzero(predicted != labels)
    most_confident = wrong[np.argsort(-confidence[wrong], kind="stable")]
    tiles = []
    for example in most_confident[:SHOWN_MISTAKES]:
        truth, answer = classes[labels[example]], classes[predicted[example]]
        caption = f"is {truth}\nsaid {answer}, {confidence[example]:.1%}"
        tile = image_tile(dataset.pictures("test")[example])
        tiles.append((tile, caption, dataset.source("test", example)))
    return charts.named_gallery(f"The most confident of {len(wrong):,} test mistakes", tiles)


def _weights(kernel: Array, info: DatasetInfo) -> bytes:
    if kernel.ndim == 4:  # a convolution has height, width, channels, filters
        images = np.moveaxis(kernel, -1, 0)
    elif kernel.ndim == 2 and len(kernel) == info.row_length:  # a dense layer takes whole rows
        images = kernel.T.reshape(-1, *info.shape)
    else:
        return charts.gallery("This model's first weights do not form pictures", [])

    title = "First-layer weights"
    names = [str(unit) for unit in range(len(images))]
    if kernel.shape == (info.row_length, len(info.classes)):
        title, names = "Each class's weights", info.classes
    scale = float(np.abs(kernel).max()) or 1
    images = images[:SHOWN_WEIGHTS] / scale
    if info.preparation.is_colour and images.shape[-1] == 3:
        tiles = [image_tile(127.5 * (1 + image)) for image in images]
        key = "each colour counts for where it is brighter than grey"
    else:
        tiles = [signed_tile(image[..., 0]) for image in images]
        key = "blue counts for, orange against"
    return charts.gallery(f"{title}: {key}", list(zip(tiles, names, strict=False)))
