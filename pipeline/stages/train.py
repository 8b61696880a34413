"""train: train and score every seed, and save the first seed's model."""

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline import files, params, project
from pipeline.cli import process, terminal
from pipeline.data.dataset import Dataset
from pipeline.errors import counted
from pipeline.results.runner import Runner, Trained
from pipeline.stages import guard
from pipeline.training import cluster
from pipeline.training.output import TrainOutput
from pipeline.training.pools import Pool


def main() -> None:
    root = Path.cwd()
    with guard.fail_if_inputs_change("train", lambda: _inputs(root)):
        recipe = params.load(root)
        dataset = Dataset.load(root / project.DATASET)
        address = os.environ.get("DIGITLAB_RAY")
        with closing(cluster.Cluster(address, dataset) if address else Pool()) as pool:
            trained = Runner(root, dataset, pool).train_and_score(recipe)
        _save(root, trained)

    provenance = trained.result.provenance
    for library, pin in provenance.pins.items():
        if (installed := provenance.environment[library]) not in pin.split():
            terminal.note(f"{project.PINS} pins {library} {pin}, but {installed} is installed.")
    device = provenance.environment["device"]
    place = f"cluster's {device}" if address else device
    terminal.note(f"Trained {recipe.model.name} on the {place}: {_describe(trained.outputs)}")


def _save(root: Path, trained: Trained) -> None:
    # DVC hashes these files, so they must not say how long the seed took, or where it came from.
    first_seed = replace(trained.outputs[0], seconds=0, is_from_cache=False, variables=np.empty(0))
    files.write(root / project.MODEL, trained.model)
    files.write(root / project.SEEDS, trained.result.files)
    files.write(root, {project.FIRST_SEED: first_seed.to_bytes()})
    files.write(root, {project.TIMES: files.to_json({trained.result.fingerprint: trained.seconds})})


def _describe(outputs: list[TrainOutput]) -> str:
    steps = [int(output.curve["step"][-1]) for output in outputs if not output.is_from_cache]
    cached = f"{counted(len(outputs) - len(steps), 'seed')} from the cache"
    if not steps:
        return cached
    length = f"{max(steps):,}" if min(steps) == max(steps) else f"{min(steps):,} to {max(steps):,}"
    work = f"{len(steps)} x {length} steps"
    return work if len(steps) == len(outputs) else f"{work}, and {cached}"


def _inputs(root: Path) -> dict[str, Any]:
    recipe = params.load(root)
    return {
        "params.yaml": (recipe.model, recipe.train),
        **files.digests(files.read(root, project.MODELS, project.PINS)),
        **project.code_digests("train"),
    }


if __name__ == "__main__":
    process.run(main)
