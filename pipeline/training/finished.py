"""Finished seeds in the cache, so that none is trained twice."""

import io
import json
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from pipeline import files, project
from pipeline.cache import Cache
from pipeline.data.dataset import SCORED, DatasetInfo
from pipeline.files import Array
from pipeline.params import Recipe
from pipeline.training.output import TrainOutput

UNUSED_PARAMS = ("data.", "train.seed", "train.device")  # by the start of their names


@dataclass(frozen=True)
class Finished:
    """Any seed can become the kept one, so each has all that the kept one needs."""

    output: TrainOutput
    variables: list[Array]  # the model's weights and random state

    def without_model(self) -> "Finished":
        """For the other seeds, so that a thousand of them fit in memory."""
        return Finished(replace(self.output, test_confidence=np.empty(0)), [])


class FinishedSeeds:
    """Those of one recipe, data set and machine."""

    def __init__(
        self,
        kept: Cache,
        recipe: Recipe,
        info: DatasetInfo,
        models: str,
        environment: dict[str, str],
    ) -> None:
        """`models` is the digest of models/."""
        self._kept = kept
        self._kept_seed = recipe.train.seed
        self._environment = environment
        flat = recipe.flat()
        inputs = {
            "params": {key: flat[key] for key in flat if not key.startswith(UNUSED_PARAMS)},
            "data": info.model_dump(include={"digest", "classes", "preparation"}),
            "models": models,
            "machine": machine_digest(environment),
        }
        self._prefix = files.sha256(json.dumps(inputs).encode())

    def get(self, seed: int) -> Finished | None:
        content = self._kept.get(f"{self._prefix} {seed}")
        if content is None:
            return None
        arrays = np.load(io.BytesIO(content))
        facts = json.loads(arrays["facts"].item())
        variables = [arrays[f"arr_{number}"] for number in range(facts.pop("variables"))]
        output = TrainOutput(
            seed=seed,
            environment=self._environment,
            curve=arrays["curve"],
            predicted={split: arrays[split] for split in SCORED},
            test_confidence=arrays["test_confidence"],
            is_from_cache=True,
            **facts,
        )
        finished = Finished(output, variables)
        return finished if seed == self._kept_seed else finished.without_model()

    def put(self, finished: Finished) -> None:
        output = finished.output
        facts = {
            "weights_sha256": output.weights_sha256,
            "first_losses": output.first_losses,
            "losses": output.losses,
            "seconds": output.seconds,
            "variables": len(finished.variables),
        }
        buffer = io.BytesIO()
        np.savez(
            buffer,
            *finished.variables,
            facts=json.dumps(facts),
            curve=output.curve,
            test_confidence=output.test_confidence,
            validation=output.predicted["validation"],
            test=output.predicted["test"],
        )
        self._kept.put({f"{self._prefix} {output.seed}": buffer.getvalue()})


def machine_digest(environment: dict[str, str]) -> str:
    """Of the running training code, the libraries and the processor."""
    return files.combine({"code": _running_code(), "installed": _installed(), **environment})


@cache
def _running_code() -> str:
    """Read once: a later edit of those files does not reach this process."""
    return files.tree_digest(project.PACKAGE / "training")


@cache
def _installed() -> str:
    """A model file can import any library. Each has a folder named for it and its version."""
    return " ".join(
        sorted(path.name for entry in sys.path for path in Path(entry).glob("*.dist-info"))
    )
