"""What one experiment produced: the files of results/, which are all that a review needs."""

import io
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pipeline import files, project, provenance
from pipeline.console import Problem
from pipeline.files import Array, Files
from pipeline.trained import Training

FORMAT = 1
RECORD = "result.json"
CURVE_COLUMNS = ("seed", "step", "train_loss", "validation_loss", "validation_accuracy")


class Damaged(Problem):
    """A result's files are not the ones that were written."""


class Record(Training):
    losses: dict[str, list[float]]  # split: one for each seed
    files: dict[str, str]  # name: SHA-256 of each other file of the result


@dataclass(frozen=True)
class Answers:
    """One split's true classes, and what each seed predicted."""

    seeds: list[int]
    labels: Array  # (examples,)
    predictions: Array  # (seeds, examples)

    @property
    def correct(self) -> Array:
        correct: Array = self.predictions == self.labels
        return correct

    def to_csv(self) -> bytes:
        header = ["example", "label", *(f"seed_{seed}" for seed in self.seeds)]
        table = np.column_stack([np.arange(len(self.labels)), self.labels, self.predictions.T])
        line = ",".join(["%d"] * len(header)) + "\n"
        return (
            ",".join(header) + "\n" + line * len(table) % tuple(table.ravel().tolist())
        ).encode()


@dataclass(frozen=True)
class Result:
    record: Record
    files: Files

    @classmethod
    def seal(cls, training: Training, losses: dict[str, list[float]], content: Files) -> Self:
        digests = {name: files.sha256(value) for name, value in content.items()}
        record = Record(**dict(training), losses=losses, files=digests)
        return cls(
            record, {**content, RECORD: files.to_json({"format": FORMAT} | record.model_dump())}
        )

    @classmethod
    def open(cls, content: Files, where: str) -> Self:
        remedy = "Restore it from Git, or make it again with `dvc repro`."
        try:
            fields = json.loads(content[RECORD])
            if (written := fields.pop("format")) > FORMAT:
                raise Problem(
                    f"The result in {where} has format {written}, and this digitlab reads up to "
                    f"format {FORMAT}. Upgrade digitlab."
                )
            record = Record.model_validate_json(json.dumps(fields))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Damaged(f"results/{RECORD} in {where} is missing or damaged. {remedy}") from error
        for name, digest in record.files.items():
            if name not in content or files.sha256(content[name]) != digest:
                state = "was edited or damaged" if name in content else "is missing"
                raise Damaged(f"results/{name} in {where} {state}. {remedy}")
        return cls(record, {name: content[name] for name in (*record.files, RECORD)})

    @property
    def fingerprint(self) -> str:
        """The result's identity. The record holds the digests of everything else."""
        return files.sha256(self.files[RECORD])

    @property
    def name(self) -> str:
        return run_name(self.record.params, self.fingerprint)

    @property
    def trial(self) -> str:
        record = self.record
        return trial_key(record.params, record.data.source_digest, record.code, record.environment)

    @property
    def metrics(self) -> dict[str, float]:
        metrics: dict[str, float] = json.loads(self.files["metrics.json"])
        return metrics

    @property
    def curves(self) -> Array:
        """(seeds, points, 4): step, train loss, validation loss, validation accuracy."""
        return self._table("curves.csv", float)[:, 1:].reshape(len(self.record.weights), -1, 4)

    def owns(self, model: Files) -> bool:
        return files.sha256(model.get(project.KERAS_FILE, b"")) == self.record.model_sha256

    def answers(self, split: str) -> Answers:
        table = self._table(f"{split}_predictions.csv", np.int32)
        return Answers(list(self.record.weights), table[:, 1], table[:, 2:].T)

    def _table(self, name: str, dtype: Any) -> Array:
        return np.loadtxt(io.BytesIO(self.files[name]), dtype, delimiter=",", skiprows=1, ndmin=2)


def summarise(split: str, answers: Answers, losses: list[float]) -> dict[str, float]:
    """Plain names describe the kept model, the first seed's. With one seed, an SD reads 0."""
    accuracies, ddof = answers.correct.mean(axis=1), min(1, len(losses) - 1)
    values = {
        "error_pct": 100 * (1 - accuracies[0]),
        "error_pct_mean": 100 * (1 - accuracies.mean()),
        "accuracy": accuracies[0],
        "accuracy_mean": accuracies.mean(),
        "accuracy_std": accuracies.std(ddof=ddof),
        "loss": losses[0],
        "loss_mean": np.mean(losses),
        "loss_std": np.std(losses, ddof=ddof),
    }
    return {f"{split}_{name}": round(float(value), 6) for name, value in values.items()}


def run_name(params: dict[str, Any], digest: str) -> str:
    rate, batch = params["train.learning_rate"], params["train.batch_size"]
    return f"{params['model.name']}-lr{rate:g}-b{batch}-{digest[:6]}"


def trial_key(
    params: dict[str, Any], source_digest: str, code: dict[str, str], environment: dict[str, str]
) -> str:
    """What can be known of a result before it is trained, on whichever machine."""
    libraries = {name: environment.get(name, "") for name in provenance.LIBRARIES}
    settings = {key: repr(value) for key, value in params.items()}
    return provenance.combine({**settings, **code, **libraries, "source": source_digest})
