"""package: in a project from `digitlab init`, let DVC see when the installed code changes."""

from pathlib import Path

from pipeline import files, project
from pipeline.cli import process
from pipeline.training import machine
from pipeline.training.provenance import read_pins, training_libraries


def main() -> None:
    root = Path.cwd()
    lock = {
        "training_code": files.combine(project.code_digests("train", "evaluate")),
        "installed": training_libraries(machine.environment()),
        "pinned": read_pins(files.read(root, project.PINS)),
    }
    # The training stages depend on a file without the readers, so new readers retrain nothing.
    files.write(root, {project.TRAINING_LOCK: files.to_json(lock)})
    lock["readers"] = project.readers_digest()
    files.write(root, {project.PACKAGE_LOCK: files.to_json(lock)})


if __name__ == "__main__":
    process.run(main)
