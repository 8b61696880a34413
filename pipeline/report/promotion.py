"""What `digitlab promote` did, and why."""

from dataclasses import dataclass

from pipeline.report import wording
from pipeline.results.comparison import Comparison


@dataclass(frozen=True)
class Promotion:
    run_name: str
    model_name: str
    comparison: Comparison | None  # None for the first champion, and with --force
    version: str | None  # None if the champion stays


def describe(promotion: Promotion) -> list[str]:
    comparison = promotion.comparison
    lines = wording.describe(comparison, str).first_lines if comparison else []
    if promotion.version:
        champion = f"models:/{promotion.model_name}@champion"
        return [*lines, f"{champion} is version {promotion.version}, {promotion.run_name}."]
    if comparison and comparison.judgement.passes:
        lines.append("It passes the gate, but a new champion must also be equivalent or ahead.")
    return [*lines, "The champion stays. --force overrides."]
