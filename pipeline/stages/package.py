"""package: in a project from `digitlab init`, let DVC see the installed code change."""

from pathlib import Path

from pipeline import files, project
from pipeline.cli import process
from pipeline.training.provenance import environment, read_pins, training_libraries


def main() -> None:
    root = Path.cwd()
    lock = {
        "training_code": files.combine(project.code_digests(*project.TRAINING_STAGES)),
        "installed": training_libraries(environment()),
        "pinned": read_pins(files.read(root, project.PINS)),
    }
    files.write(root, {project.PACKAGE_LOCK: files.to_json(lock)})


if __name__ == "__main__":
    process.run(main)
