"""Bring a result.json from an earlier release to today's fields, in memory."""

from typing import Any


def migrated(record: dict[str, Any]) -> dict[str, Any]:
    data = dict(record["data"])
    if "preparation" not in data:  # images were grey, and only the choice for `predict` was kept
        size = data.pop("shape")
        data["preparation"] = {
            "method": "handwriting" if data.pop("handwriting") else "resize",
            "shape": [*size, 1],
            "white": 255,
            "source_size": size,
            "one_piece": True,
        }
    return {"first_losses": {}, **record, "data": data}
