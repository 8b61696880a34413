"""Read files to classify, and prepare them exactly as the model's own data was prepared."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from pipeline import files, parallel, progress
from pipeline.data import archives, pictures, pixels, preparation, source_files
from pipeline.data.dataset import SPLITS, Preparation
from pipeline.data.examples import Picture
from pipeline.data.formats import unsupported
from pipeline.data.formats.recognise import is_table
from pipeline.data.pictures import Unusable
from pipeline.errors import Problem
from pipeline.files import Array
from pipeline.results.result import EXAMPLE, Result

THUMBNAIL_SIDE = 224


@dataclass(frozen=True)
class Item:
    file: str
    row: int | None
    image: Picture | Array


@dataclass(frozen=True)
class Input:
    file: str
    row: int | None  # of a table, from 1
    character: int | None  # from 1 in reading order, where a picture holds several
    image: Array  # uint8, as the model sees it
    thumbnail: Array | None  # of the original picture, for the first few inputs only


@dataclass(frozen=True)
class Classified:
    inputs: list[Input]
    probabilities: Array  # (inputs, classes)
    classes: list[str]


@dataclass(frozen=True)
class Reader:
    preparation: Preparation
    label_column: str | None
    own_ids: Array  # the sorted short ids of the model's own data
    thumbnails: int = 0  # how many of the first images get a thumbnail

    @classmethod
    def for_result(cls, result: Result, handwriting: bool | None = None) -> Self:
        """Make a reader that prepares images as the result did, unless `handwriting` is given."""
        chosen = result.provenance.data.preparation
        if handwriting is not None:
            chosen = chosen.model_copy(
                update={"method": "handwriting" if handwriting else "resize"}
            )
        examples = result.examples(*SPLITS) if result.lists_examples else np.empty(0, EXAMPLE)
        return cls(chosen, result.provenance.params.get("data.label"), np.sort(examples["id"]))

    def prepare(
        self, image: Picture | bytes | Array, is_row: bool = False
    ) -> tuple[Array, list[Array]]:
        """Return the original pixels and one image per character, or raise Unusable."""
        loaded = preparation.load(image, self.preparation)
        if is_row or _is_among(loaded.id, self.own_ids):
            # A table row or a known example is one image, however many marks it has.
            return loaded.pixels, [preparation.prepare(loaded.pixels, self.preparation)]
        if loaded.pixels.min() == loaded.pixels.max():
            raise Unusable("is blank")
        return loaded.pixels, preparation.prepare_each_character(loaded.pixels, self.preparation)

    def read(self, paths: list[Path]) -> tuple[list[Input], list[str]]:
        """Return the prepared inputs, and a message for each one that could not be prepared."""
        items: list[Item] = []
        faults: list[str] = []
        with ExitStack() as stack:
            scratch = stack.enter_context(files.scratch_copy({}))
            for path in paths:
                try:
                    folder = path
                    if path.is_file() and archives.is_archive(path.name):
                        folder = stack.enter_context(source_files.unpacked(path))
                    items += self._list(path, folder, scratch, faults)
                except (Problem, OSError) as problem:
                    faults.append(str(problem))
            return self._prepare_all(items, faults), faults

    def _list(self, path: Path, folder: Path, scratch: Path, faults: list[str]) -> list[Item]:
        """List the items at a path. `folder` is `path` itself, or where it was unpacked."""
        if not folder.is_dir():
            return self._list_file(str(path), path, scratch)
        names = files.list_names(folder)
        has_pictures = any(map(pictures.is_picture, names))
        items = []
        for name in names:
            if pictures.is_picture(name):
                items.append(Item(str(path / name), None, Picture(f"{folder}/{name}")))
            elif is_table(name):
                try:
                    items += self._list_file(str(path / name), folder / name, scratch)
                except Problem as problem:
                    if not has_pictures:  # A table beside pictures holds labels or notes.
                        faults.append(str(problem))
        if not has_pictures and not any(map(is_table, names)):
            raise Problem(f"{path} holds no pictures or tables. Name a folder that does.")
        return items

    def _list_file(self, name: str, path: Path, scratch: Path) -> list[Item]:
        if not is_table(name):
            if known := unsupported.describe([name]):
                raise Problem(f"{name} is {known[1]}. Give pictures, or a CSV or Parquet table.")
            return [Item(name, None, Picture(str(path)))]
        from pipeline.data.formats import columns, rows, tables

        unsupported.refuse_placeholder(path)
        with tables.open_frames(path) as table:
            layout = columns.find(table, self.label_column)
            if layout.kind == "file names" or not layout.images:
                raise Problem(f"{name} holds no images. Name the pictures, or their folder.")
            images = rows.read(table, layout, name, scratch).images
        if isinstance(images, np.ndarray):
            images = self._match_training_data(images)
        return [Item(name, row, image) for row, image in enumerate(images, 1)]

    def _match_training_data(self, images: Array) -> Array:
        """Give table rows the shape and scale of the model's data, since a row states neither."""
        size = self.preparation.source_size
        if images[0].size == size[0] * size[1]:
            images = images.reshape(-1, *size)
        white = self.preparation.white
        return pixels.scaled(images, white) if images.max() <= white < 255 else images

    def _prepare_all(self, items: list[Item], faults: list[str]) -> list[Input]:
        numbered = list(enumerate(items))
        inputs = []
        with progress.track("pictures", len(numbered), " pictures") as advance:
            for outcome in parallel.map_in_order(partial(_prepare, self), numbered):
                if isinstance(outcome, str):
                    faults.append(outcome)
                else:
                    inputs += outcome
                advance(1)
        return inputs


def _prepare(reader: Reader, numbered: tuple[int, Item]) -> list[Input] | str:
    position, item = numbered
    try:
        original, images = reader.prepare(item.image, is_row=item.row is not None)
    except Unusable as fault:
        place = f"{item.file}, row {item.row}," if item.row else item.file
        return f"{place} {fault}."

    thumbnail = _thumbnail(original) if position < reader.thumbnails else None
    return [
        Input(item.file, item.row, number if len(images) > 1 else None, image, thumbnail)
        for number, image in enumerate(images, 1)
    ]


def _is_among(id_: bytes, short_ids: Array) -> bool:
    short_id = np.array(id_, short_ids.dtype)
    position = np.searchsorted(short_ids, short_id)
    return bool(position < len(short_ids) and short_ids[position] == short_id)


def _thumbnail(original: Array) -> Array:
    image = Image.fromarray(original)
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    return np.asarray(image)
