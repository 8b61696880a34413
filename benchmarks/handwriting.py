"""test digits redrawn as photos, forms and pages, against the originals (about 4 minutes)"""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from benchmarks.harness import mnist, show
from tests.helpers import redraw
from tests.helpers.sandbox import Project

CHOSEN = slice(6000, 6600)  # none of those that the tests use
RECIPES = ("softmax", "cnn", "deep")
ONES = "ones with an upstroke"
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


def draw_ones(folder: Path) -> None:
    """With a thin pen and a curved upstroke of any length, and half of them with a foot."""
    folder.mkdir()
    random = np.random.default_rng(2)
    for number in range(200):
        top, bottom = np.array([160 + random.uniform(-15, 45), 50]), np.array([160, 250])
        reach = random.uniform(0.3, 0.8) * np.array([-random.uniform(100, 190), 200])
        start = top + reach
        bend = (top + start) / 2 + random.uniform(0, 15)
        along = np.linspace(0, 1, 20)[:, None]
        upstroke = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * top
        ink = Image.new("L", (300, 300))
        pen, width = ImageDraw.Draw(ink), int(random.integers(3, 9))
        pen.line([*map(tuple, upstroke), tuple(bottom)], 255, width, "curve")
        if number % 2:
            half = random.uniform(35, 70)
            pen.line([(160 - half, 252), (160 + half, 248)], 255, width)
        photo = redraw.photograph(np.asarray(ink) / 255, 0, random)
        Image.fromarray(photo).save(folder / f"{number}.jpg")


def main(scratch: Path) -> None:
    project, data = Project.create(scratch), mnist()
    digits, labels = data.pictures("test")[CHOSEN], data.labels["test"][CHOSEN]
    kinds = draw(scratch / "pictures", digits)
    draw_ones(scratch / "pictures" / ONES)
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
        done = project.digitlab("predict", f"pictures/{ONES}", "--format", "csv")
        answers = pd.read_csv(io.StringIO(done.stdout))["label"]
        rows.setdefault(ONES, [ONES, ""]).append(f"{np.mean(answers == 1):.1%}")
    show(["Pictures", "With the right count of digits", *RECIPES], list(rows.values()))
