"""Decide which folders are splits, and which are classes.

A folder is a split only where the layout says so: SPLIT/CLASS/..., or CLASS/SPLIT/... in every
class. The class is the top folder that is not a split.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from pipeline.data.formats import file_names
from pipeline.data.names import other_words, split_named
from pipeline.errors import Problem, listing

Folders = tuple[str, ...]  # the path of a folder that holds pictures


@dataclass(frozen=True)
class Place:
    split: str | None  # None for a folder that lies beside the splits
    label: str | None  # None for pictures that are in no class folder


def find(where: str, names: list[str]) -> dict[str, Place]:
    """Return the split and class of each folder that holds these pictures, by its path."""
    paths = list(dict.fromkeys(name.rpartition("/")[0] for name in names))
    folders = _without_wrappers([tuple(filter(None, path.split("/"))) for path in paths])
    return dict(zip(paths, _places(where, folders, names), strict=True))


def find_splits(names: list[str]) -> dict[str, str]:
    """Return each picture's split from its topmost split folder, when a table gives the classes."""
    folders = {name: tuple(name.split("/")[:-1]) for name in names}
    siblings: dict[Folders, set[str]] = {}
    for folder in set(folders.values()):
        for depth, part in enumerate(folder):
            siblings.setdefault(folder[:depth], set()).add(part)
    families = {parent: _as_splits(sorted(parts)) for parent, parts in siblings.items()}

    @cache
    def split_of(folder: Folders) -> str:
        for depth, part in enumerate(folder):
            split = split_named(part)
            if split and (part in families[folder[:depth]] or not other_words(part)):
                return split
        return "train"

    return {name: split_of(folder) for name, folder in folders.items()}


def are_splits(siblings: set[str]) -> bool:
    return set(_as_splits(sorted(siblings))) == siblings


def _without_wrappers(folders: list[Folders]) -> list[Folders]:
    """Strip any top folder that contains all the others. Archives often have one."""
    while len(_tops(folders)) == 1 and any(len(folder) > 1 for folder in folders):
        folders = [folder[1:] for folder in folders]
    return folders


def _places(where: str, folders: list[Folders], names: list[str]) -> list[Place]:
    tops = _tops(folders)
    top_splits = _as_splits(tops)
    _refuse_duplicate_splits(where, top_splits)
    inner_splits = _splits_within_classes(folders)
    nested = _tops(folder for folder in folders if len(folder) > 1)
    train = next((top for top in top_splits if top_splits[top] == "train"), "")
    others = [top for top in tops if top not in top_splits]

    is_doubled = all(folder[0] == folder[1] for folder in folders if len(folder) > 1)
    if inner_splits and not is_doubled:  # Some tools unpack to train/train/.
        if top_splits and not others:
            raise _ambiguous(where, f"{listing(tops)} could be the splits", "the classes")
        if deeper := _tops(folder[2:] for folder in folders):
            raise _ambiguous(where, f"the classes could be {listing(tops)}", listing(deeper))
        return [Place(inner_splits[f[1]], f[0]) if f else Place("train", None) for f in folders]

    if train in nested and others and len(top_splits) == 1:
        raise Problem(
            f"{where}: the folder {train} could be the training split, or a class beside "
            f"{listing(others)}. For a split, name the other splits test and validation, or set "
            f"data.source to {train} alone. For a class, move its pictures out of their subfolders."
        )
    is_named = train and (not others or len(top_splits) > 1) and _has_named_labels(names, train)
    if train in nested or is_named:
        return _within_splits(where, folders, top_splits)
    if len(tops) > 1 and all(split_named(top) and not other_words(top) for top in tops):
        raise Problem(
            f"{where}: {listing(tops)} could be classes, or splits. For splits, there must be a "
            "train folder, and labels: a folder for each class within each, or a table of file "
            "names and labels. For classes, rename the folders."
        )

    _refuse_deeper_splits(where, [folder[1:] for folder in folders], folders)
    if len(tops) == 1:  # A single folder is not a class, but its files' names may hold labels.
        return [Place("train" if folder else None, None) for folder in folders]
    return [Place("train", folder[0] if folder else None) for folder in folders]


def _within_splits(where: str, folders: list[Folders], splits: dict[str, str]) -> list[Place]:
    inside = {top: [f[1:] for f in folders if f[:1] == (top,)] for top in splits}
    training = next(inside[top] for top in splits if splits[top] == "train")
    classes = set(_tops(_without_wrappers(training)))

    places = {}
    for top, split in splits.items():
        below = inside[top]
        if not classes & set(_tops(below)):
            below = _without_wrappers(below)
        _refuse_deeper_splits(where, [f[1:] for f in below], [(top, *f) for f in inside[top]])
        has_classes = len(classes) > 1 and (len(_tops(below)) > 1 or classes & set(_tops(below)))
        for folder, rest in zip(inside[top], below, strict=True):
            places[top, *folder] = Place(split, rest[0] if rest and has_classes else None)
    return [places.get(folder, Place(None, None)) for folder in folders]


def _as_splits(names: list[str]) -> dict[str, str]:
    """Return the split of each sibling folder whose name could make it one.

    `steam_train` alone is not a split, but `seg_train` is one beside `seg_test`.
    """
    families: dict[tuple[str, ...], dict[str, str]] = {}
    for name in names:
        if split := split_named(name):
            families.setdefault(other_words(name), {})[name] = split
    for prefix, family in sorted(families.items()):
        splits = set(family.values())
        if "train" in splits and (len(splits) > 1 or not prefix):
            return family
    return {}


def _refuse_duplicate_splits(where: str, splits: dict[str, str]) -> None:
    for split in set(splits.values()):
        twins = [name for name in splits if splits[name] == split]
        if len(twins) > 1:
            raise Problem(
                f"{where}: {listing(twins, ' and ')} both look like the {split} split. Keep one."
            )


def _splits_within_classes(folders: list[Folders]) -> dict[str, str]:
    """Return the split of each second-level folder if the layout is CLASS/SPLIT/..., or {}."""
    in_folders = [folder for folder in folders if folder]
    seconds = _tops(folder[1:] for folder in in_folders)
    if any(len(folder) < 2 for folder in in_folders) or any(map(other_words, seconds)):
        return {}
    splits = {name: split for name in seconds if (split := split_named(name))}
    return splits if len(splits) == len(seconds) and len(set(splits.values())) > 1 else {}


def _refuse_deeper_splits(where: str, below_class: list[Folders], folders: list[Folders]) -> None:
    """Refuse a test or validation folder inside a class, so that it is not trained on."""
    for below, folder in zip(below_class, folders, strict=True):
        for name in below:
            if split_named(name) in ("test", "validation") and not other_words(name):
                raise _ambiguous(
                    where, f"{name} in {'/'.join(folder)} could be a split", "a part of its class"
                )


def _ambiguous(where: str, first: str, second: str) -> Problem:
    return Problem(
        f"{where}: {first}, or {second}. Lay the pictures out as train/CLASS/ beside test/CLASS/, "
        "and give no other folder the name of a split."
    )


def _has_named_labels(names: list[str], folder: str) -> bool:
    inside = [name for name in names if f"/{folder}/" in f"/{name}"]
    return file_names.find_labels(inside) is not None


def _tops(folders: Iterable[Folders]) -> list[str]:
    return list(dict.fromkeys(folder[0] for folder in folders if folder))
