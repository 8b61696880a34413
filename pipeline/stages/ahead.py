"""The standby process that `train` starts. It imports for `evaluate` and `log`, and runs them."""

import sys
from pathlib import Path

from pipeline import imports, params, project
from pipeline.cli import process, standby
from pipeline.stages import evaluate, log

WORK = {"evaluate": evaluate.main, "log": log.main}


def main() -> None:
    code = project.code_digests(*project.TRAINING_STAGES)
    with standby.listening(owner=int(sys.argv[1])) as listener:
        with imports.quick_mlflow():
            import pipeline.commands.references
            import pipeline.report.figures
            import pipeline.results.scoring
            import pipeline.tracking.commits  # noqa: F401
            from pipeline.tracking import store

            store.warm_up(project.home(Path.cwd()), params.load(Path.cwd()))

        done = ""
        while done != "log":
            with listener.accept() as stage:
                if project.code_digests(*project.TRAINING_STAGES) != code:
                    return  # it was edited since it was imported, so the stage must run it anew
                done = standby.do_job(stage, WORK)


if __name__ == "__main__":
    process.run(main)
