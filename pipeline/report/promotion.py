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
    lines = []
    if comparison:
        words = wording.describe(comparison, str)
        about_data = [name for name in ("Data", "Judged on") if name in words.facts]
        lines = [*words.first_lines, *(f"{name}: {words.facts[name]}" for name in about_data)]
    if promotion.version:
        champion = f"models:/{promotion.model_name}@champion"
        return [*lines, f"{champion} is version {promotion.version}, {promotion.run_name}."]
    if comparison and comparison.judgement.passes:
        lines.append("It passes the gate, but a new champion must also be equivalent or ahead.")
    return [*lines, "The champion stays. --force overrides."]
