"""Describe what `digitlab promote` did and why, for the terminal and for the registry."""

from datetime import date

from pipeline.report import wording
from pipeline.report.escapes import for_markdown
from pipeline.report.wording import Escape
from pipeline.results.comparison import Comparison, Promotion


def describe(promotion: Promotion) -> list[str]:
    comparison = promotion.comparison
    lines = _verdict_lines(comparison, str) if comparison else []
    if promotion.version:
        champion = f"models:/{promotion.model_name}@champion"
        return [*lines, f"{champion} is version {promotion.version}, {promotion.run_name}."]
    if comparison and comparison.judgement.passes:
        lines.append("It passes the gate, but a new champion must also be equivalent or ahead.")
    return [*lines, "The champion stays. --force overrides."]


def reason(promotion: Promotion) -> str:
    """Return the description of a new model version, in Markdown."""
    how = "Promoted by force" if promotion.is_forced else "Promoted"
    over = f"over version {promotion.replaced}" if promotion.replaced else "as the first champion"
    lines = [f"**{how} {over}** on {date.today()}: run {for_markdown(promotion.run_name)}."]
    comparison = promotion.comparison
    if comparison and comparison.results:
        lines[0] += f" The champion was run {for_markdown(comparison.results[0].name)}."
        lines += _verdict_lines(comparison, for_markdown)
        lines += ["The gate passed."] if comparison.judgement.passes else []
    elif promotion.replaced:
        lines.append("The two could not be compared.")
    return "\n\n".join(lines)


def version_tags(promotion: Promotion) -> dict[str, str]:
    comparison = promotion.comparison
    return {
        "verdict": comparison.judgement.verdict if comparison else "none",
        "replaced": promotion.replaced or "none",
        "forced": str(promotion.is_forced).lower(),
    }


def _verdict_lines(comparison: Comparison, escape: Escape) -> list[str]:
    words = wording.describe(comparison, escape)
    about_data = [name for name in ("Data", "Judged on") if name in words.facts]
    return [*words.first_lines, *(f"{name}: {words.facts[name]}" for name in about_data)]
