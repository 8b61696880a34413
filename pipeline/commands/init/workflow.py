"""Write the GitHub workflow that reviews the pull requests of a project from `digitlab init`."""

import json
import logging
import re
import sys
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import urlsplit

from pipeline import files
from pipeline.results import git

VARIABLE = "DIGITLAB_REQUIREMENT"

log = logging.getLogger(__name__)


def add(folder: Path) -> Path | None:
    """Write the workflow at the top of the repository and return its path, unless it exists."""
    repository = git.top_folder(folder)
    if repository is None:
        return None
    within = folder.resolve().relative_to(repository)
    name = "-".join(["digitlab", *(re.sub(r"\W+", "-", part) for part in within.parts)])
    path = repository / ".github" / "workflows" / f"{name}.yaml"
    if path.exists():
        return None

    text = Path(__file__).with_name("workflow.yaml").read_text("utf-8")
    text = text.replace('"3.11"', f'"{sys.version_info.major}.{sys.version_info.minor}"')
    text = text.replace("directory: .", f"directory: {_quoted(within.as_posix())}")
    if within.parts:  # two workflows with the same name would cancel each other
        text = text.replace("name: Review", f"name: Review with {name}", 1)
    if requirement := _installed_from():
        text = text.replace(f"vars.{VARIABLE}", f"vars.{VARIABLE} || '{requirement}'")
    else:
        log.info(
            f"For the workflow, set the repository variable {VARIABLE} to a git+ URL or a wheel "
            "that pip can install digitlab from."
        )
    files.write(path.parent, {path.name: text.encode()})
    return path


def _quoted(text: str) -> str:
    """Return the text as a YAML string, escaped so that GitHub evaluates no expression in it."""
    return json.dumps(text.replace("${{", "${{ '${{' }}"), ensure_ascii=False)


def _installed_from() -> str | None:
    """Return the https URL that pip installed digitlab from, without credentials, or None."""
    for distribution in distributions(name="digitlab"):
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        url = urlsplit(origin.get("url", ""))
        if url.scheme != "https" or "'" in url.path:
            return None
        address = f"https://{url.netloc.rpartition('@')[2]}{url.path}"
        if "vcs_info" in origin:
            return f"{origin['vcs_info']['vcs']}+{address}@{origin['vcs_info']['commit_id']}"
        return address
    return None
