"""Train a result again through DVC, from its own code, parameters and data, in a scratch folder."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from pipeline import files, git, params, project, provenance
from pipeline.console import Problem
from pipeline.files import Files
from pipeline.review.references import Reference
from pipeline.snapshots import Snapshot
from pipeline.tracking import lineage

SEARCHED_COMMITS = 200


def rerun(reference: Reference, scratch: Path) -> Snapshot:
    record = reference.result.record
    source = Path(record.params["data.source"])
    root = scratch.joinpath(*["project"] * (1 + source.parts.count("..")))  # room for ../data
    settings = files.to_json(params.nest(record.params) | {"tracking": {}})  # JSON is YAML
    files.write(root, {**_code(reference), "params.yaml": settings})
    _place_data(reference, root)

    environment = {key: value for key, value in os.environ.items() if not key.startswith("DVC_")}
    environment |= {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")]),
        "DVC_ROOT": str(reference.root),  # where a relative mirror or cache starts from
        "DVC_SITE_CACHE_DIR": str(scratch / "site"),
        "DVC_NO_ANALYTICS": "1",
    }
    files.write(root, {".dvc/config": b"[core]\nno_scm = true\ncheck_update = false\n"})
    command = [sys.executable, "-m", "dvc", "repro", "--quiet", "--no-run-cache", "evaluate"]
    if subprocess.run(command, cwd=root, env=environment, stdout=subprocess.DEVNULL).returncode:
        raise Problem(f"{reference.name} could not be trained again. Mend the cause shown above.")
    return Snapshot(root)


def _places(reference: Reference) -> Iterator[Snapshot]:
    """Where the result's code and data might be, the likeliest first."""
    root = reference.root
    if reference.snapshot:
        yield reference.snapshot
    commit = reference.run.data.tags.get(lineage.COMMIT, "") if reference.run else ""
    if re.fullmatch("[0-9a-f]+", commit):
        yield Snapshot(root, commit)
    yield Snapshot(root)
    paths = (
        "pipeline",
        os.path.relpath(root / reference.result.record.params["data.source"], root),
    )
    inside = [path for path in paths if not path.startswith("..")]
    history = git.text(root, "rev-list", "--all", f"--max-count={SEARCHED_COMMITS}", "--", *inside)
    yield from (Snapshot(root, commit) for commit in history.split())


def _code(reference: Reference) -> Files:
    record = reference.result.record
    for place in _places(reference):
        if not place.changed_code(record) and (code := place.read("pipeline")):
            return code | place.read("dvc.yaml", ".dvcignore")
    if (reference.root / "pipeline").is_dir():
        raise Problem(
            f"{reference.name} was made from uncommitted code that no longer exists: neither the "
            "workspace nor a recent commit has it. Train again with `dvc repro`, and commit."
        )
    if record.code != provenance.code(*provenance.TRAINING_STAGES):
        raise Problem(
            f"{reference.name} was made by another release of digitlab. Install that release to "
            "verify it, or train again with `dvc repro`."
        )
    package = {f"pipeline/{name}": code for name, code in files.read(project.PACKAGE).items()}
    plan = (reference.snapshot or Snapshot(reference.root)).read("dvc.yaml", ".dvcignore")
    return (
        package
        | plan
        | {"pipeline/template/dvc.yaml": (project.TEMPLATE / "dvc.yaml").read_bytes()}
    )


def _place_data(reference: Reference, root: Path) -> None:
    record = reference.result.record
    source = record.params["data.source"]
    if Snapshot(reference.root).source_digest(record) == record.data.source_digest:
        if not Path(source).is_absolute():
            link = Path(os.path.normpath(root / source))
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to((reference.root / source).resolve())
        return None
    for place in _places(reference):
        if place.commit and place.source_digest(record) == record.data.source_digest:
            return files.write(root, place.read(source))
    raise Problem(
        f"The data of {reference.name} is not at hand: {source} is missing or has changed. "
        "Restore it, with `dvc pull` if DVC tracks it."
    )
