"""test digits redrawn as photos, forms and pages, against the originals (about 2 minutes)"""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.harness import mnist, show
from tests import redraw
from tests.sandbox import Project

CHOSEN = slice(6000, 6600)  # none of those that the tests use
RECIPES = ("softmax", "cnn", "deep")
PAGE = (5, 6)  # lines, and digits a line


def draw(folder: Path, digits: np.ndarray) -> dict[str, int]:
    """A folder for each kind of picture. Returns how many digits each kind's pictures hold."""
    random = np.random.default_rng(1)
    redraw.redraw_all(digits, folder / "photos and scans", seed=1)
    boxed = [redraw.in_a_box(x, redraw.BOXES[1 + n % 4], random) for n, x in enumerate(digits)]
    pictures = {"in a form's box": boxed}
    for paper in redraw.PAPERS:
        pages = [redraw.page(rows, paper, random) for rows in digits.reshape(-1, *PAGE, 28, 28)]
        pictures[f"{paper} page"] = pages
    pictures["ruled page on a desk"] = [redraw.on_a_desk(x, random) for x in pictures["ruled page"]]
    for kind, images in pictures.items():
        (folder / kind).mkdir()
        for number, image in enumerate(images):
            Image.fromarray(image).save(folder / kind / f"{number:05}.jpg", quality=85)
    return {"photos and scans": 1} | {kind: len(digits) // len(pictures[kind]) for kind in pictures}


def main(scratch: Path) -> None:
    project, data = Project.create(scratch), mnist()
    digits, labels = data.pictures("test")[CHOSEN], data.labels["test"][CHOSEN]
    kinds = draw(scratch / "pictures", digits)
    rows = {"originals": ["originals", ""]} | {kind: [kind] for kind in kinds}
    for recipe in RECIPES:
        project.digitlab("use", recipe)
        project.set(train__seeds=1)
        project.repro("evaluate")
        originals = pd.read_csv(scratch / "results/test_predictions.csv")["seed_0"][CHOSEN]
        rows["originals"].append(f"{np.mean(originals == labels):.1%}")
        for kind, count in kinds.items():
            done = project.digitlab("predict", f"pictures/{kind}", "--format", "csv", status=None)
            table = pd.read_csv(io.StringIO(done.stdout))
            counted, right = [], []
            for file, answers in table.groupby("file")["label"]:
                if len(answers) == count:
                    counted.append(file)
                    right += list(answers == labels.reshape(-1, count)[int(Path(file).stem)])
            rows[kind][1:2] = [f"{len(counted)} of {len(digits) // count}"]
            rows[kind].append(f"{np.mean(right):.1%}")
    show(["Pictures", "With the right count of digits", *RECIPES], list(rows.values()))
