"""The `digitlab` command: its arguments, the terminal, and the process's start and exit."""


def main() -> None:
    from pipeline.cli import process
    from pipeline.cli.app import app

    process.run(lambda: app(prog_name="digitlab"))
