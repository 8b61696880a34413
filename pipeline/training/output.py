"""What training one seed produces, and its files. Reading them needs no TensorFlow."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pipeline import files, project
from pipeline.data.dataset import SCORED
from pipeline.errors import counted
from pipeline.files import Array, Files
from pipeline.training.provenance import Provenance

CURVE_EXAMPLES = 1000  # the first of the validation split, unless `train.patience` needs them all
CURVE_SCORES = ("train_loss", "validation_loss", "validation_accuracy")
CURVE_FIELDS = ("step", *CURVE_SCORES)
CURVE_POINT = np.dtype([("step", np.int64), *((name, np.float64) for name in CURVE_SCORES)])


@dataclass(frozen=True)
class TrainOutput:
    """It grows with the examples, and not with the classes: no score for each class is kept."""

    seed: int
    environment: dict[str, str]  # of the machine that trained it
    weights_sha256: str
    curve: Array  # CURVE_POINT (points,)
    first_losses: list[float]  # of the first steps
    losses: dict[str, float]  # by split
    predicted: dict[str, Array]  # by split: class numbers, (examples,)
    seconds: float = 0  # its share of the time, where seeds trained side by side
    is_from_cache: bool = False

    # Only the first seed, whose model is kept, has these.
    test_confidence: Array = field(default_factory=lambda: np.empty(0))  # in each prediction
    first_kernel: Array = field(default_factory=lambda: np.empty(0))
    model: Files = field(default_factory=dict)


def split_curves(points: Array) -> list[Array]:
    """Each seed's, from all of them in a row. With `train.patience` their lengths differ."""
    return np.split(points, 1 + np.flatnonzero(np.diff(points["step"]) <= 0))


def mean_curve(curves: list[Array]) -> Array:
    """Over the seeds that were still training at each step."""
    mean = max(curves, key=len).copy()
    for name in CURVE_SCORES:
        for point in range(len(mean)):
            mean[name][point] = np.mean(
                [curve[name][point] for curve in curves if len(curve) > point]
            )
    return mean


def describe_work(outputs: list[TrainOutput]) -> str:
    trained = [output for output in outputs if not output.is_from_cache]
    reused = len(outputs) - len(trained)
    if not trained:
        return f"{counted(reused, 'seed')} from the cache"
    fewest, most = (end(int(output.curve["step"][-1]) for output in trained) for end in (min, max))
    steps = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    work = f"{len(trained)} x {steps} steps"
    return f"{work}, and {counted(reused, 'seed')} from the cache" if reused else work


def total_seconds(outputs: list[TrainOutput]) -> float:
    return sum(output.seconds for output in outputs)


def recall_seconds(root: Path, weights: list[str]) -> float | None:
    """What the train stage took, if its last run here made the seeds with these digests."""
    path = root / project.TIMES
    times = json.loads(path.read_bytes()) if path.exists() else {}
    return sum(times[digest] for digest in weights) if set(weights) <= set(times) else None


def save(root: Path, provenance: Provenance, outputs: list[TrainOutput]) -> None:
    kept = outputs[0]
    arrays = {split: np.stack([output.predicted[split] for output in outputs]) for split in SCORED}
    arrays["curves"] = np.concatenate([output.curve for output in outputs])
    arrays["test_confidence"] = kept.test_confidence
    arrays["first_kernel"] = kept.first_kernel
    seeds = [
        {
            "seed": output.seed,
            "weights_sha256": output.weights_sha256,
            "first_losses": output.first_losses,
            "losses": output.losses,
        }
        for output in outputs
    ]
    content = {f"{name}.npy": files.to_npy(array) for name, array in arrays.items()}
    content["seeds.json"] = files.to_json({"environment": kept.environment, "seeds": seeds})
    content["provenance.json"] = files.to_json(provenance.model_dump())
    files.write(root / project.MODEL, kept.model)
    files.write(root / project.SEEDS, content)
    times = {output.weights_sha256: output.seconds for output in outputs}
    files.write(root, {project.TIMES: files.to_json(times)})


def load(root: Path) -> tuple[Provenance, list[TrainOutput]]:
    folder = root / project.SEEDS
    provenance = Provenance.model_validate_json((folder / "provenance.json").read_bytes())
    listing = json.loads((folder / "seeds.json").read_bytes())
    arrays = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    kept_only = {
        "test_confidence": arrays["test_confidence"],
        "first_kernel": arrays["first_kernel"],
        "model": files.read(root / project.MODEL),
    }
    curves = split_curves(arrays["curves"])
    outputs = [
        TrainOutput(
            environment=listing["environment"],
            curve=curves[position],
            predicted={split: arrays[split][position] for split in SCORED},
            **fields,
            **(kept_only if position == 0 else {}),
        )
        for position, fields in enumerate(listing["seeds"])
    ]
    return provenance, outputs
