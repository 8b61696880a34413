"""Make a result the champion, unless it is worse than the present one."""

from pipeline.console import Problem
from pipeline.review import comparison, references, reports
from pipeline.review.references import Reference
from pipeline.tracking import registry


def promote(candidate: Reference, force: bool) -> tuple[bool, str]:
    """Whether the alias now points at the candidate, and what to tell the user."""
    if not force:
        candidate.require_current()
    with references.open_store(candidate.root) as store, store.lock:
        lines = []
        if not force and registry.champion(store):
            try:
                found = comparison.compare(
                    references.resolve(candidate.root, "champion"), candidate
                )
            except Problem as problem:
                raise Problem(f"{problem}\nOr promote it unchecked, with --force.") from problem
            said = reports.words(found, str)
            lines.append(f"{said.verdict}: {said.headline}")
            if found.verdict == "worse":
                return False, "\n".join([*lines, "The champion stays. --force overrides."])
        version = registry.crown(store, candidate.log(store))
        lines.append(
            f"models:/{store.name}@champion is version {version}, {candidate.result.name}."
        )
        return True, "\n".join(lines)
