"""Choose how a source's images are prepared, and prepare them all."""

import heapq
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pipeline.cache import Cache
from pipeline.data import choices, pictures, pixels, preparation
from pipeline.data.dataset import Preparation
from pipeline.data.examples import MAX_BYTES, Examples, Picture, check_size
from pipeline.data.picture_jobs import PictureJob
from pipeline.data.pictures import ID, Unusable
from pipeline.data.traits import Traits, measure_traits
from pipeline.errors import Problem, counted, each_on_a_line
from pipeline.files import Array
from pipeline.params import Data

SAMPLE_SIZE = 100


@dataclass(frozen=True)
class Prepared:
    images: Array  # uint8 (examples, *image_shape)
    ids: Array
    digests: Array  # of the prepared images
    peak: float = 0  # see `pictures.Decoded`
    made_grey: int = 0  # how many colour images were converted to grey


def prepare_all(
    parts: list[Examples], settings: Data, cache: Cache
) -> tuple[Preparation, list[Prepared]]:
    parts, white_of_arrays = _scale_arrays(parts)
    array_ids = [_identify_rows(part) for part in parts]
    chosen = _choose(parts, array_ids, settings, cache)
    if white_of_arrays != 255:
        chosen = chosen.model_copy(update={"white": white_of_arrays})
    _check_size(parts, chosen, settings)

    prepared = _prepare_parts(parts, array_ids, chosen, cache)
    peak = max(part.peak for part in prepared)
    if peak > chosen.white:  # The sample missed the brightest picture.
        chosen = chosen.model_copy(update={"white": choices.white_of_pictures(peak)})
        prepared = _prepare_parts(parts, array_ids, chosen, cache)
    return chosen, prepared


def _scale_arrays(parts: list[Examples]) -> tuple[list[Examples], int]:
    arrays = [part.images for part in parts if isinstance(part.images, np.ndarray)]
    if len(arrays) < len(parts):
        return parts, 255
    white = pixels.white_of(arrays)
    scaled = [pixels.scaled(images, white) for images in arrays]
    return [replace(part, images=new) for part, new in zip(parts, scaled, strict=True)], white


def _identify_rows(part: Examples) -> Array | None:
    """Return the id of each array row, or None for pictures, which get ids when decoded."""
    if isinstance(part.images, list):
        return None
    return np.fromiter(map(pictures.identify, part.images), ID, len(part.images))


def _choose(
    parts: list[Examples], array_ids: list[Array | None], settings: Data, cache: Cache
) -> Preparation:
    """Choose from the images with the lowest digests, so that names and order do not matter."""
    candidates = []
    for part, ids in zip(parts, array_ids, strict=True):
        if isinstance(part.images, list):
            keys = [bytes.fromhex(picture.digest) for picture in part.images]
        else:
            assert ids is not None
            keys = ids.tolist()
        rows = heapq.nsmallest(SAMPLE_SIZE, range(len(keys)), key=keys.__getitem__)
        candidates += [(keys[row], str(part.labels[row]), part.images[row]) for row in rows]
    sample = sorted(candidates, key=lambda candidate: candidate[:2])[:SAMPLE_SIZE]

    job = PictureJob("traits", _traits_as_json)
    outcomes = dict(job.run([image for _, _, image in sample], cache))
    traits, labels = [], []
    for position, (_, label, _) in enumerate(sample):
        if isinstance(outcome := outcomes[position], bytes):
            traits.append(Traits.model_validate_json(outcome))
            labels.append(label)
    if not traits:  # Any choice will do, because preparing will report each unreadable picture.
        traits, labels = [measure_traits(np.zeros((2, 2), np.uint8))], [""]
    return choices.choose(settings, traits, labels, all(ids is not None for ids in array_ids))


def _traits_as_json(image: Picture | Array) -> bytes:
    return measure_traits(image).model_dump_json().encode()


def _check_size(parts: list[Examples], chosen: Preparation, settings: Data) -> None:
    arrays = [(part.where, part.images) for part in parts if isinstance(part.images, np.ndarray)]
    for where, images in arrays[1:]:
        first_where, first = arrays[0]
        if images.shape[1:3] != first.shape[1:3] and settings.size == "auto":
            raise Problem(
                f"{where} has images of {images.shape[1:3]} pixels, but {first_where} of "
                f"{first.shape[1:3]}. Give all splits one size, or set data.size."
            )

    count = sum(len(part.labels) for part in parts)
    check_size(settings.source, (count,))
    if count * math.prod(chosen.shape) > MAX_BYTES:
        side = math.isqrt(MAX_BYTES // (count * chosen.shape[2]))
        raise Problem(
            f"{settings.source} has {count:,} images, which at {chosen.size[0]}x{chosen.size[1]} "
            f"exceed the limit of {MAX_BYTES // 2**30} GiB. Set data.size to {side} or less."
        )


def _prepare_parts(
    parts: list[Examples], array_ids: list[Array | None], chosen: Preparation, cache: Cache
) -> list[Prepared]:
    """Prepare all the pictures in one job, so that one error can name every bad file."""
    untouched = {
        number: _wrap_if_prepared(part.images, ids, chosen)
        for number, (part, ids) in enumerate(zip(parts, array_ids, strict=True))
        if isinstance(part.images, np.ndarray) and ids is not None
    }
    waiting = [part for number, part in enumerate(parts) if not untouched.get(number)]
    records = _prepare_each(waiting, chosen, cache)

    prepared = []
    for number, part in enumerate(parts):
        if ready := untouched.get(number):
            prepared.append(ready)
            continue
        own, records = np.split(records, [len(part.labels)])
        peak, made_grey = float(own["peak"].max()), int(own["made_grey"].sum())
        prepared.append(Prepared(own["image"], own["id"], own["digest"], peak, made_grey))
    return prepared


def _wrap_if_prepared(images: Array, ids: Array, chosen: Preparation) -> Prepared | None:
    """Wrap an array that needs no preparing, or return None if it does need it."""
    if images.shape[1:] != chosen.image_shape:
        return None
    digests = ids
    if chosen.is_colour:
        digests = np.fromiter(map(pictures.digest, images), ID, len(images))
    if chosen.method == "resize":
        return Prepared(images, ids, digests)
    is_prepared = chosen.size == chosen.source_size and preparation.are_on_black(images).all()
    return Prepared(images, ids, digests) if is_prepared else None


def _prepare_each(parts: list[Examples], chosen: Preparation, cache: Cache) -> Array:
    images = [image for part in parts for image in part.images]
    names = [(part.where, name) for part in parts for name in part.names]
    records = np.empty(len(images), _record_type(chosen))
    faults = {}
    job = PictureJob(chosen.model_dump_json(), partial(_prepare_one, chosen))
    for position, outcome in job.run(images, cache):
        if isinstance(outcome, Unusable):
            faults[position] = f"{names[position][1]} {outcome}"
        else:
            records[position] = np.frombuffer(outcome, records.dtype)[0]

    if faults:
        lines = [faults[position] for position in sorted(faults)]
        remedy = "Replace or remove each."
        if any(preparation.BLANK in line for line in lines):
            remedy += " If this is not handwriting, set data.prepare to resize."
        raise Problem(
            f"{names[min(faults)][0]}: {counted(len(faults), 'picture')} cannot be used.\n"
            f"{each_on_a_line(lines)}\n{remedy}"
        )
    return records


def _prepare_one(chosen: Preparation, image: Picture | Array) -> bytes:
    """Prepare one image, and return it as the bytes of a `_record_type` record."""
    original = preparation.load(image, chosen)
    prepared = preparation.prepare(original.pixels, chosen)
    made_grey = not chosen.is_colour and pictures.has_colour(original.pixels)
    record = original.id, pictures.digest(prepared), original.peak, made_grey, prepared
    return np.array(record, _record_type(chosen)).tobytes()


def _record_type(chosen: Preparation) -> np.dtype[Any]:
    facts = [("id", ID), ("digest", ID), ("peak", "<f4"), ("made_grey", "?")]
    return np.dtype([*facts, ("image", np.uint8, chosen.image_shape)])
