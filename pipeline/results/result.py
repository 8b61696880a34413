"""What one recipe produced: the files of results/, which are all that a review needs."""

import csv
import io
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from pipeline import files
from pipeline.data.dataset import SCORED, SPLITS, Dataset
from pipeline.errors import Damaged, Problem
from pipeline.files import Array, Files
from pipeline.results import earlier
from pipeline.training import model_folder
from pipeline.training.output import CURVE_EXAMPLES, CURVE_FIELDS, CURVE_POINT, split_curves
from pipeline.training.provenance import Provenance
from pipeline.verdict.predictions import Predictions

FORMAT = 3
RECORD = "result.json"
METRICS = "metrics.json"
CLASSES = "classes.json"
CURVES = "curves.csv"
EXAMPLES = "examples.npy"

EXAMPLE = np.dtype([("id", "S6"), ("label", "<u2")])  # six bytes suit millions of pictures


@dataclass(frozen=True)
class Result:
    provenance: Provenance
    model_sha256: str
    weights: dict[int, str]  # by seed: the SHA-256 of its weights
    first_losses: dict[int, list[float]]  # by seed
    losses: dict[str, list[float]]  # by split: one for each seed
    files: Files  # all of results/, the record included
    format: int = FORMAT

    @classmethod
    def open(cls, content: Files, where: str) -> Self:
        """Read any released format, and check each file against the record."""
        remedy = "Restore it from Git, or make it again with `dvc repro`."
        try:
            fields = json.loads(content[RECORD])
            if fields["format"] > FORMAT:
                raise Problem(
                    f"The result in {where} has format {fields['format']}, and this digitlab "
                    f"reads up to format {FORMAT}. Upgrade digitlab."
                )
            fields = earlier.migrate(fields)
            made_from = {key: fields[key] for key in Provenance.model_fields if key in fields}
            digests = dict(fields["files"])
            provenance = Provenance.model_validate_json(json.dumps(made_from))
            listed = {name: content[name] for name in (*digests, RECORD) if name in content}
            fields |= {"provenance": provenance, "files": listed}
            result = TypeAdapter(cls).validate_python(fields)
        except (ValueError, KeyError, TypeError) as error:
            raise Damaged(f"results/{RECORD} in {where} is missing or damaged. {remedy}") from error
        for name, digest in digests.items():
            if name not in content:
                raise Damaged(f"results/{name} in {where} is missing. {remedy}")
            if files.sha256(content[name]) != digest:
                raise Damaged(f"results/{name} in {where} was edited or damaged. {remedy}")
        return result

    def with_files(self, added: Files) -> Self:
        """Return the result with these files too, and a record that lists them all."""
        content = {**self.files, **added}
        content.pop(RECORD, None)
        record = {
            "format": self.format,
            **self.provenance.model_dump(),
            "model_sha256": self.model_sha256,
            "weights": self.weights,
            "first_losses": self.first_losses,
            "losses": self.losses,
            "files": files.digests(content),
        }
        return replace(self, files={**content, RECORD: files.to_json(record)})

    @cached_property
    def fingerprint(self) -> str:
        """Name what came out: the weights and predictions, with their parameters and data.

        `Provenance.inputs` names what went in. Other inputs, such as code with a new comment,
        can give the same fingerprint, and then they share one MLflow run.
        """
        if fingerprint := earlier.fingerprint(self.format, self.files[RECORD]):
            return fingerprint
        data = self.provenance.data
        identity = {
            "params": self.provenance.params,
            "data": [data.digest, data.classes],
            "weights": self.weights,
            "predictions": [files.sha256(predictions_to_csv(self.predictions(s))) for s in SCORED],
        }
        return files.sha256(json.dumps(identity, sort_keys=True).encode())

    @property
    def name(self) -> str:
        return run_name(self.provenance.params, self.fingerprint)

    @property
    def seeds(self) -> list[int]:
        return list(self.weights)

    @property
    def metrics(self) -> dict[str, float]:
        metrics: dict[str, float] = json.loads(self.files[METRICS])
        return metrics

    @property
    def curves(self) -> list[Array]:
        """Return each seed's learning curve, as CURVE_POINT (points,)."""
        columns = range(1, 1 + len(CURVE_FIELDS))  # the first column is the seed
        return split_curves(self._read_csv(CURVES, dtype=CURVE_POINT, usecols=columns, ndmin=1))

    @property
    def curve_examples(self) -> int:
        """Return how many of the validation examples the curves were measured on."""
        count = self.provenance.data.splits["validation"].count
        return count if self.provenance.params.get("train.patience") else min(count, CURVE_EXAMPLES)

    def predictions(self, split: str) -> Predictions:
        numbers = range(2 + len(self.seeds))
        table = self._read_csv(predictions_file(split), dtype=np.int32, usecols=numbers, ndmin=2)
        dtype = np.min_scalar_type(len(self.provenance.data.classes))
        labels, predicted = table[:, 1].astype(dtype), table[:, 2:].T.astype(dtype, order="C")
        return Predictions(self.seeds, predicted, labels)

    @property
    def lists_examples(self) -> bool:
        """Return whether `examples` and `sources` are available."""
        return EXAMPLES in self.files

    def examples(self, *splits: str) -> Array:
        """Return each example's id and label, in the order of the predictions."""
        counts = [self.provenance.data.splits[split].count for split in SPLITS]
        parts = np.split(np.load(io.BytesIO(self.files[EXAMPLES])), np.cumsum(counts)[:-1])
        return np.concatenate([parts[SPLITS.index(split)] for split in splits])

    def sources(self, split: str) -> list[str]:
        """Return the name of each example's file or row."""
        rows = csv.reader(io.StringIO(self.files[predictions_file(split)].decode()))
        return [row[-1] for row in rows][1:]

    def owns(self, model: Files) -> bool:
        return model_folder.digest(model) == self.model_sha256

    def _read_csv(self, name: str, **options: Any) -> Array:
        content = io.BytesIO(self.files[name])
        return np.loadtxt(
            content, delimiter=",", skiprows=1, comments=None, encoding="utf-8", **options
        )


def predictions_file(split: str) -> str:
    return f"{split}_predictions.csv"


def predictions_to_csv(predictions: Predictions) -> bytes:
    header = ["example", "label", *(f"seed_{seed}" for seed in predictions.seeds)]
    examples = np.arange(len(predictions.labels))
    table = np.column_stack([examples, predictions.labels, predictions.predicted.T])
    # One format string for the whole table is several times as fast as np.savetxt.
    row_format = ",".join(["%d"] * len(header)) + "\n"
    body = (row_format * len(table)) % tuple(table.ravel().tolist())
    return f"{','.join(header)}\n{body}".encode()


def with_sources(table: bytes, sources: Array) -> bytes:
    """Add these names, which are UTF-8 bytes, as the last column of a table of predictions."""
    cells = [b"source", *sources.tolist()]
    quoted = [b'"%b"' % c.replace(b'"', b'""') if b"," in c or b'"' in c else c for c in cells]
    return b"".join(b"%b,%b\n" % row for row in zip(table.splitlines(), quoted, strict=True))


def examples_to_npy(dataset: Dataset) -> bytes:
    """List the examples, so that two results can be matched without their data."""
    examples = np.empty(sum(len(dataset.ids[split]) for split in SPLITS), EXAMPLE)
    examples["id"] = np.concatenate([dataset.ids[split] for split in SPLITS])
    examples["label"] = np.concatenate([dataset.labels[split] for split in SPLITS])
    return files.to_npy(examples)


def curves_to_csv(curves: dict[int, Array]) -> bytes:
    lines = [",".join(["seed", *CURVE_FIELDS])]
    for seed, curve in curves.items():
        for step, *scores in curve.tolist():
            lines.append(",".join([str(seed), str(step), *(f"{score:.5f}" for score in scores)]))
    return "\n".join([*lines, ""]).encode()


def run_name(params: dict[str, Any], digest: str) -> str:
    rate, batch_size = params["train.learning_rate"], params["train.batch_size"]
    return f"{params['model.name']}-lr{rate:g}-b{batch_size}-{digest[:6]}"
