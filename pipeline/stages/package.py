"""package: in a project from `digitlab init`, let DVC see the installed code change."""

from pathlib import Path

from pipeline import console, files, provenance

LOCK = "digitlab.lock"


def main() -> None:
    digest = provenance.combine(provenance.code(*provenance.TRAINING_STAGES))
    files.write(Path.cwd(), {LOCK: f"{digest}\n".encode()})


if __name__ == "__main__":
    console.run(main)
