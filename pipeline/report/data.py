"""Describe what a source holds and how it was read, as text, JSON or a picture."""

import json
from dataclasses import asdict, dataclass

import numpy as np

from pipeline.data.copies import Group
from pipeline.data.dataset import SPLITS, Dataset
from pipeline.data.sources import Import
from pipeline.errors import counted, listing
from pipeline.files import Array
from pipeline.report import escapes, tables
from pipeline.report.canvas import MUTED, Canvas, image_tile
from pipeline.report.phrases import describe_preparation

LISTED_GROUPS = 10
SHOWN_CLASSES = 60
SHOWN_EXAMPLES = 14  # per class


@dataclass(frozen=True)
class Inspection:
    imported: Import
    exact: list[Group]
    near: list[Group]

    @property
    def across_splits(self) -> list[Group]:
        return [group for group in self.exact if len({example.split for example in group}) > 1]

    @property
    def under_two_labels(self) -> list[Group]:
        return [group for group in self.exact if len({example.label for example in group}) > 1]


def in_short(inspection: Inspection) -> list[str]:
    lines = _overview(inspection.imported)
    findings = [title for title, groups in _findings(inspection) if groups]
    if findings:
        lines.append(f"{'; '.join(findings)}. `digitlab data` names them.")
    return lines


def as_text(inspection: Inspection) -> str:
    dataset = inspection.imported.dataset
    counts = _class_counts(dataset)
    rows = [
        [name, *(f"{counts[split][label]:,}" for split in SPLITS)]
        for label, name in enumerate(dataset.info.classes)
    ]
    paragraphs = [
        "\n".join(map(escapes.for_terminal, _overview(inspection.imported))),
        tables.render(["class", *SPLITS], rows, "text"),
    ]
    for title, groups in _findings(inspection):
        if not groups:
            continue
        lines = [f"{title}:", *(f"  {_describe(group)}" for group in groups[:LISTED_GROUPS])]
        if len(groups) > LISTED_GROUPS:
            lines.append(
                f"  and {len(groups) - LISTED_GROUPS:,} more: --format json lists them all"
            )
        paragraphs.append("\n".join(map(escapes.for_terminal, lines)))
    if len(paragraphs) == 2:
        paragraphs.append("No exact or near copies across splits, and no picture under two labels.")
    return "\n\n".join(paragraphs)


def as_json(inspection: Inspection) -> str:
    dataset = inspection.imported.dataset
    info = dataset.info

    def plain(groups: list[Group]) -> list[list[dict[str, str]]]:
        return [[asdict(example) for example in group] for group in groups]

    report = {
        "name": info.name,
        "classes": info.classes,
        "splits": {name: split.count for name, split in info.splits.items()},
        "shape": info.shape,
        "prepare": info.preparation.method,
        "digest": info.digest,
        "class_counts": {split: n.tolist() for split, n in _class_counts(dataset).items()},
        "skipped": inspection.imported.skipped,
        "dropped_copies": info.dropped_copies,
        "exact_copies": plain(inspection.across_splits),
        "near_copies": plain(inspection.near),
        "under_two_labels": plain(inspection.under_two_labels),
    }
    return json.dumps(report, indent=2)


def sheet(dataset: Dataset) -> bytes:
    """Draw a row of training examples for each class, as the model will see them."""
    info = dataset.info
    shown = info.classes[:SHOWN_CLASSES]
    side, gap, left, top = 64, 4, 150, 44
    canvas = Canvas(left + (side + gap) * SHOWN_EXAMPLES + 12, top + (side + gap) * len(shown) + 12)
    title = f"{info.name}: training examples, {describe_preparation(info.preparation)}"
    if len(shown) < len(info.classes):
        title += f" (the first {len(shown)} of {len(info.classes):,} classes)"
    canvas.title(title)

    for label, name in enumerate(shown):
        examples = np.flatnonzero(dataset.labels["train"] == label)
        y = top + label * (side + gap)
        canvas.text(left - 12, y + side / 2 - 9, name, "rm", 14, max_width=left - 20)
        canvas.text(left - 12, y + side / 2 + 10, f"{len(examples):,}", "rm", 12, MUTED)
        for column, example in enumerate(examples[:SHOWN_EXAMPLES]):
            tile = image_tile(dataset.pictures("train")[example])
            canvas.paste(tile, left + column * (side + gap), y, side)
    return canvas.to_png()


def _overview(imported: Import) -> list[str]:
    info = imported.dataset.info
    counts = ", ".join(f"{split.count:,} {name}" for name, split in info.splits.items())
    how = describe_preparation(info.preparation)
    if info.preparation.method == "resize":
        how += ", prepared only by resizing"
    lines = [f"{info.name}: {counts}; {len(info.classes):,} classes; {how}"]
    if imported.made_grey and imported.dataset.origin.settings.colour == "auto":
        lines.append(
            f"Made {counted(imported.made_grey, 'colour picture')} grey. "
            "To keep the colour, set data.colour to true."
        )
    for reason, names in imported.skipped.items():
        lines.append(f"Skipped {len(names):,} ({reason}): {listing(names, limit=3)}")
    if info.dropped_copies:
        lines.append(
            f"Dropped {counted(info.dropped_copies, 'copy', 'copies')} of validation or test "
            "examples from training."
        )
    return lines


def _findings(inspection: Inspection) -> list[tuple[str, list[Group]]]:
    exact, near, conflicts = inspection.across_splits, inspection.near, inspection.under_two_labels
    return [
        (f"{counted(len(exact), 'picture')} with exact copies across splits", exact),
        (f"{counted(len(near), 'scored picture')} with a near copy in another split", near),
        (f"{counted(len(conflicts), 'picture')} under two labels", conflicts),
    ]


def _describe(group: Group) -> str:
    return listing([f"{one.source} ({one.split}, {one.label})" for one in group], " = ")


def _class_counts(dataset: Dataset) -> dict[str, Array]:
    classes = len(dataset.info.classes)
    return {split: np.bincount(dataset.labels[split], minlength=classes) for split in SPLITS}
