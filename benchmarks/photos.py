"""augmentation's cost, and each recipe on photos: set PHOTOS to archives or folders (5 minutes)"""

import os
import time
from pathlib import Path
from statistics import median

from benchmarks.harness import measure, mnist, show
from benchmarks.pools import MODELS
from pipeline import params
from tests.helpers.sandbox import REPOSITORY, Project
from tests.helpers.training import runner_for

CNN = {"data__size": 48, "train__epochs": 20, "train__batch_size": 64}
SETTINGS = {
    "cnn": ("cnn", CNN),
    "cnn, augmented": ("cnn", CNN | {"train__epochs": 40, "train__augment": "digits"}),
    "transfer": ("transfer", {}),
}


def augmentation_costs() -> None:
    """The processor's time for the same training, in turn with and without."""
    cnn = params.read_yaml((REPOSITORY / "recipes/cnn.yaml").read_bytes(), "cnn.yaml")
    names, data = ("none", "digits", "photos"), mnist()
    runner = runner_for(data, MODELS)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(3):
        for name in names:
            spent = []
            # The first training traces. The others' difference leaves out scoring and saving.
            for steps in (1, 10, 410):
                train = cnn["train"] | {
                    "augment": name,
                    "steps": steps,
                    "seed": 2 * turn,
                    "seeds": 2,
                }
                started = time.process_time()
                runner.train_and_score(params.Recipe.model_validate(cnn | {"train": train}))
                spent.append(time.process_time() - started)
            seconds[name].append((spent[2] - spent[1]) / 800)
    plain = median(seconds["none"])
    rows = [
        [n, f"{1000 * median(s):.1f}", f"{median(s) / plain - 1:+.0%}"] for n, s in seconds.items()
    ]
    show(["train.augment", "A cnn step, ms of one core", "Cost"], rows)


def main(scratch: Path) -> None:
    augmentation_costs()
    rows = []
    for number, source in enumerate(map(Path, os.environ.get("PHOTOS", "").split())):
        project = Project.create(scratch / str(number))
        for name, (recipe, settings) in SETTINGS.items():
            project.digitlab("use", recipe)
            project.set(data__source=str(source.resolve()), **settings)
            first = measure(project, "dvc", "repro").seconds
            metrics = project.json("results/metrics.json")
            scores = [
                f"{metrics[f'{split}_accuracy_mean']:.1%}" for split in ("validation", "test")
            ]
            again = ""
            if recipe == "transfer":
                project.set(train__learning_rate=0.021)
                again = f"{measure(project, 'dvc', 'repro').seconds:.1f}"
            rows.append([source.name, name, *scores, f"{first:.0f}", again])
    print()
    show(["Data", "Model", "Validation", "Test", "dvc repro, s", "After an edit, s"], rows)
