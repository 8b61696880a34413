"""List the page's examples: those that were fixed, broken, or wrong on both sides."""

import itertools
from collections import defaultdict
from dataclasses import dataclass

from pipeline.files import Array
from pipeline.report import wording
from pipeline.report.canvas import data_uri, image_tile
from pipeline.report.phrases import seed_ranges
from pipeline.results.comparison import Comparison
from pipeline.verdict.predictions import Predictions

MAX_EXAMPLES = 5000  # per group
MAX_ANSWERS = 200_000  # examples times seeds, per group
MAX_PICTURE_BYTES = 8_000_000  # for the whole page
TILE_SIDE = 128
MAX_LOSSLESS_VALUES = 48 * 48


@dataclass(frozen=True)
class Answer:
    name: str
    is_right: bool
    seeds: str  # the seeds that gave this answer


@dataclass(frozen=True)
class ExampleCard:
    source: str
    label: int
    name: str  # of its class
    answers: list[list[Answer]]  # the base's and the candidate's
    picture: str | None  # a data URI


@dataclass(frozen=True)
class Group:
    title: str
    count: int
    examples: list[ExampleCard]  # only the clearest, if there are more than the limit

    @property
    def pictures(self) -> int:
        return sum(example.picture is not None for example in self.examples)


def groups(comparison: Comparison) -> list[Group]:
    sides = comparison.judgement.base, comparison.judgement.candidate
    limit = min(MAX_EXAMPLES, MAX_ANSWERS // sum(len(side.seeds) for side in sides))
    members = wording.example_groups(comparison)
    listed = {title: numbers[:limit].tolist() for title, numbers in members.items()}
    pictures = _encode_pictures(comparison.pictures, list(listed.values()))

    def describe(number: int) -> ExampleCard:
        label = int(sides[0].labels[number])
        answers = [_answers(side, number, comparison.classes) for side in sides]
        source, name = comparison.sources[number], comparison.classes[label]
        return ExampleCard(source, label, name, answers, pictures.get(number))

    return [Group(title, len(members[title]), [*map(describe, listed[title])]) for title in members]


def _answers(side: Predictions, example: int, classes: list[str]) -> list[Answer]:
    """Return the seeds' answers for one example, with the most common first."""
    seeds_by_answer = defaultdict(list)
    for seed, answer in zip(side.seeds, side.predicted[:, example].tolist(), strict=True):
        seeds_by_answer[answer].append(seed)
    return [
        Answer(classes[answer], answer == side.labels[example], _name_seeds(seeds))
        for answer, seeds in sorted(seeds_by_answer.items(), key=lambda item: -len(item[1]))
    ]


def _name_seeds(seeds: list[int]) -> str:
    return f"{'seeds' if len(seeds) > 1 else 'seed'} {', '.join(seed_ranges(seeds))}"


def _encode_pictures(pictures: Array | None, listed: list[list[int]]) -> dict[int, str]:
    """Return data URIs by example, taken from each group in turn until the size limit."""
    if pictures is None:
        return {}
    in_turn = [n for rank in itertools.zip_longest(*listed) for n in rank if n is not None]
    uris, size = {}, 0
    for number in in_turn:
        uri = _encode(pictures[number])
        size += len(uri)
        if size > MAX_PICTURE_BYTES:
            break
        uris[number] = uri
    return uris


def _encode(picture: Array) -> str:
    tile = image_tile(picture)
    tile.thumbnail((TILE_SIDE, TILE_SIDE))
    return data_uri(tile, "png" if picture.size <= MAX_LOSSLESS_VALUES else "jpeg")
