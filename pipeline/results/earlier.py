"""Everything that digitlab knows about earlier result formats.

Format 1 had no models/ folder, no first losses and no list of examples, and only grey images.
Format 2 recorded all of models/ and the readers' code, and had no `network`.
"""

from typing import Any

from pipeline import files, project
from pipeline.files import Files


def migrate(record: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a result.json under today's names."""
    data = dict(record["data"])
    if "preparation" not in data:
        size = data.pop("shape")
        data["preparation"] = {
            "method": "handwriting" if data.pop("handwriting") else "resize",
            "shape": [*size, 1],
            "white": 255,
            "source_size": size,
            "one_piece": True,
        }
    return {"first_losses": {}, **record, "data": data}


def fingerprint(format_number: int, record: bytes) -> str | None:
    """Return the fingerprint that this format's MLflow runs have, if it is not today's kind."""
    return files.sha256(record) if format_number == 1 else None


def records_first_losses(format_number: int) -> bool:
    return format_number > 1


def built_in_models(format_number: int) -> Files:
    """Return stand-ins for the networks that were part of the package, and not of the project."""
    return files.read(project.TEMPLATE, project.MODELS) if format_number == 1 else {}
