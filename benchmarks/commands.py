"""every command as a whole process, on usual and on large inputs (about 4 minutes)"""

import sqlite3
import subprocess
import time
import uuid
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from PIL import Image

from benchmarks.harness import measure, mnist, resident, show
from tests.helpers import forms
from tests.helpers.redraw import redraw_all
from tests.helpers.sandbox import Project, blobs
from tests.helpers.servers import free_port, serving

ROWS: list[list[str]] = []


def clock(project: Project, what: str, *command: object, status: int = 0) -> None:
    cost = measure(project, *command, status=status)
    ROWS.append([what, f"{cost.seconds:.2f}", f"{cost.peak:.2f}" if cost.seconds > 0.5 else ""])


def clock_ui(project: Project, what: str) -> None:
    port, start = free_port(), time.perf_counter()
    with serving(
        project, port, "digitlab", "ui", "--no-browser", "--port", port, stdout=subprocess.PIPE
    ) as process:
        ROWS.append([what, f"{time.perf_counter() - start:.2f}", f"{resident(process.pid):.2f}"])


def usual(project: Project) -> None:
    clock(project, "`dvc repro`, first run, new store", "dvc", "repro")
    project.commit()
    clock(project, "`dvc repro`, nothing changed", "dvc", "repro")
    project.set(train__learning_rate=0.2)
    project.repro()
    project.commit()
    for command in (
        "--help",
        "compare HEAD~1 HEAD",
        "compare HEAD~1 --format html",
        "log HEAD~1",
        "runs",
        "promote",
        "sweep train.steps=500,700",
        "sweep train.learning_rate=0.01..1 --budget 60",
        "use softmax",
        "init ../new",
    ):
        clock(project, f"`digitlab {command}`", "digitlab", *command.split())
    table = "results/test_predictions.csv"
    clock(
        project, "`digitlab compare A.csv B.csv`, 10,000 rows", "digitlab", "compare", table, table
    )
    clock_ui(project, "`digitlab ui`, until it answers")
    project.edit("params.yaml", "steps:", "stpes:")
    clock(project, "`dvc repro`, refusing a typo", "dvc", "repro", status=255)
    project.run("git", "checkout", ".")


def many_pictures(project: Project, folder: Path, images: np.ndarray) -> None:
    (folder / "small").mkdir(parents=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / "small" / f"{number}.png")
    redraw_all(images[:300], folder / "photos", seed=2)
    for what, path in (
        ("300 photos", folder / "photos"),
        ("10,000 28x28 pictures", folder / "small"),
    ):
        clock(project, f"`digitlab predict`, {what}", "digitlab", "predict", path)


def many_seeds(project: Project) -> None:
    project.set(train__seeds=50)
    clock(project, "`dvc repro`, 50 seeds", "dvc", "repro")
    project.commit()
    project.set(train__learning_rate=0.3)
    project.repro()
    clock(project, "`digitlab compare`, 50 seeds per side", "digitlab", "compare", "HEAD")
    project.set(train__seeds=5)


def many_runs(project: Project) -> None:
    """Fill the store with copies of one real run's rows."""
    model = project.runs()[0]["id"]
    with closing(sqlite3.connect(project.root / "mlflow.db")) as database, database:
        for _ in range(2000):
            twin = uuid.uuid4().hex
            for table in ("runs", "params", "tags", "metrics", "latest_metrics"):
                names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
                columns = ", ".join(":twin" if n == "run_uuid" else f'"{n}"' for n in names)
                query = f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE run_uuid = :model"
                database.execute(query, {"twin": twin, "model": model})
            database.execute(
                "UPDATE tags SET value = ? WHERE run_uuid = ? AND key LIKE 'digitlab.%'",
                (twin, twin),
            )
    clock(project, "`dvc repro` after an edit, 2,000 runs in the store", "dvc", "repro")
    for command in ("runs", "log", "promote --force"):
        clock(project, f"`digitlab {command}`, 2,000 runs", "digitlab", *command.split())
    clock_ui(project, "`digitlab ui`, 2,000 runs")


def much_data(project: Project, folder: Path, images: np.ndarray, labels: np.ndarray) -> None:
    for times in (1, 10):
        x = np.concatenate([np.roll(images, (n % 3 - 1, n // 3 - 1), (1, 2)) for n in range(times)])
        y, place = np.tile(labels, times), folder / str(times)
        forms.as_idx(place / "IDX", "train", x, y)
        np.savez(place / "data.npz", x_train=x, y_train=y)
        table = pa.Table.from_pandas(forms.frame(x, y))
        pyarrow.csv.write_csv(table, place / "data.csv")
        pyarrow.parquet.write_table(table, place / "data.parquet")
        for name in ("data.csv", "data.parquet", "data.npz", "IDX"):
            project.set(data__source=str(place / name))
            form = name.removeprefix("data.")
            what = f"download stage, {len(x):,} images ({x.nbytes / 1e9:.2f} GB), {form}"
            clock(project, what, "python", "-m", "pipeline.stages.download")
    project.repro()
    project.set(train__learning_rate=0.4)
    clock(project, "`dvc repro` after an edit, 700,000 images", "dvc", "repro")
    clock(project, "`digitlab compare`, 700,000 images", "digitlab", "compare", "workspace")


def many_classes(project: Project, folder: Path) -> None:
    images, labels = blobs(22_000, side=28, classes=1000)
    np.savez(folder / "classes.npz", x_train=images, y_train=labels)
    project.set(data__source=str(folder / "classes.npz"), data__holdout=0.3)
    clock(project, "`dvc repro`, 1,000 classes (0.02 GB)", "dvc", "repro")


def many_examples(project: Project, folder: Path) -> None:
    x, y = blobs(120_000, side=16, classes=100)
    test = {"x_test": x[20_000:], "y_test": y[20_000:]}
    np.savez(folder / "examples.npz", x_train=x[:20_000], y_train=y[:20_000], **test)
    project.set(data__source=str(folder / "examples.npz"))
    project.repro()
    project.commit()
    project.set(train__steps=200)
    project.repro()
    what = "`digitlab compare --format html`, 100,000 test examples"
    clock(project, what, "digitlab", "compare", "HEAD", "--format", "html")


def main(scratch: Path) -> None:
    project, data = Project.create(scratch / "project"), mnist()
    usual(project)
    many_pictures(project, scratch / "pictures", data.pictures("test"))
    many_seeds(project)
    many_runs(project)
    images = np.concatenate([data.pictures(split) for split in data.images])
    much_data(project, scratch / "data", images, np.concatenate(list(data.labels.values())))
    many_classes(project, scratch)
    many_examples(project, scratch)
    show(["Command", "Seconds", "Peak GB"], ROWS)
