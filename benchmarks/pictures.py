"""read 60,000 small JPEGs and 5,000 phone photos, beside Keras (about 5 minutes, 11 GB of disk)"""

import io
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import measure, show
from tests.helpers import forms
from tests.helpers.sandbox import Project

KERAS = """
import sys, keras
size = int(sys.argv[2]), int(sys.argv[3])
for batch in keras.utils.image_dataset_from_directory(sys.argv[1], image_size=size, shuffle=False):
    pass
"""
SETS = {"60,000 JPEGs of 64x64": (60_000, 64, 64), "5,000 photos of 12 MP": (5000, 3024, 4032)}


def photo(height: int, width: int, random: np.random.Generator) -> bytes:
    """Soft shapes and grain, which compress about as a real photo does."""
    shapes = Image.fromarray(random.integers(0, 256, (9, 12, 3), np.uint8)).resize((width, height))
    grain = random.normal(0, 4, (height, width, 1))
    buffer = io.BytesIO()
    Image.fromarray((shapes + grain).clip(0, 255).astype(np.uint8)).save(buffer, "JPEG", quality=88)
    return buffer.getvalue()


def write_photos(folder: Path, numbers: range, height: int, width: int) -> None:
    """Each scene is used for 100 files, with other quantisation tables and so other pixels."""
    scene = b""
    for number in numbers:
        if not scene or number % 100 == 0:
            scene = photo(height, width, np.random.default_rng(number))
        content = bytearray(scene)
        luma, chroma = (place + 5 for place in (scene.find(b"\xff\xdb"), scene.rfind(b"\xff\xdb")))
        content[luma], content[chroma] = 1 + number % 10, 1 + number // 10 % 10
        forms.put(folder / f"{number // 100 % 10}/{number}.jpg", content)


def main(scratch: Path) -> None:
    project = Project.create(scratch / "project")
    project.env = {"DIGITLAB_CACHE": scratch / "cache", "DIGITLAB_CACHE_GB": 10}
    download = ("python", "-m", "pipeline.stages.download")
    rows = []
    for name, (count, height, width) in SETS.items():
        folder = scratch / "pictures"
        write_photos(folder, range(count), height, width)
        project.set(data__source=str(folder))
        os.sync()  # or whoever goes first would share the disk with these writes
        first = measure(project, *download)
        write_photos(folder, range(count, count + count // 100), height, width)
        again = measure(project, *download)
        size = project.json("outputs/dataset/origin.json")["info"]["preparation"]["shape"][:2]
        keras = measure(project, "python", "-c", KERAS, folder, *size)
        seconds = [f"{cost.seconds:.1f}" for cost in (first, again, keras)]
        rows.append([name, *seconds, f"{keras.seconds / first.seconds:.1f}x", f"{first.peak:.2f}"])
        shutil.rmtree(folder)
    show(["Pictures", "First, s", "With 1% more, s", "Keras, s", "Ratio", "Peak GB"], rows)
