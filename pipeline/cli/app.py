"""The commands and their arguments. Each imports its code when it runs, so --help is quick."""

import sys
import webbrowser
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from pipeline.cli import terminal
from pipeline.cli.process import CHECK_SAID_NO
from pipeline.errors import Problem, UnusableBase

app = typer.Typer(
    help="Is this change really better, and can I reproduce it?\n\n"
    "A REF is a Git revision, a DVC experiment name, an MLflow run id or name, `champion` or "
    "`workspace`. Exit status: 0 done, 1 a check said no, 2 could not do the job.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Ref = Annotated[str, Argument(metavar="[REF]")]
Refs = Annotated[list[str] | None, Argument(metavar="[REF]...")]
Browser = Annotated[bool, Option(help="Open the page in a browser.")]


@app.callback(invoke_without_command=True)
def main(version: Annotated[bool, Option("--version", help="Show the version.")] = False) -> None:
    if version:
        from importlib import metadata

        print(f"digitlab {metadata.version('digitlab')}")
        raise typer.Exit


@app.command()
def compare(
    base: Annotated[str, Argument(metavar="BASE")],
    candidate: Annotated[str, Argument(metavar="[CANDIDATE]")] = "workspace",
    style: Annotated[Literal["text", "markdown", "html", "json"], Option("--format")] = "text",
    split: Literal["test", "validation"] = "test",
    metric: Annotated[
        Literal["accuracy", "balanced_accuracy"] | None,
        Option(help="Default: review.metric, or accuracy outside a project."),
    ] = None,
    margin: Annotated[
        float, Option(help="A difference of fewer points than this does not matter.")
    ] = 0.25,
    paired: Annotated[
        bool, Option("--paired", help="For CSV files: pair the seeds that have the same number.")
    ] = False,
    fail_if_worse: Annotated[
        bool, Option("--fail-if-worse", help="Exit with 1 if the gate fails.")
    ] = False,
    allow_unusable_base: Annotated[
        bool,
        Option("--allow-unusable-base", help="Exit with 0 if BASE has a stale result, or none."),
    ] = False,
) -> None:
    """Say whether CANDIDATE is better or worse than BASE: two REFs, or two CSV files."""
    from pipeline.commands.compare import compare
    from pipeline.report.comparison import render, render_skipped

    try:
        comparison = compare(base, candidate, split, metric, margin, paired)
    except UnusableBase as problem:
        if not allow_unusable_base:
            raise
        print(render_skipped(str(problem), style))
        return
    print(render(comparison, style))
    if fail_if_worse and not comparison.judgement.passes:
        raise typer.Exit(CHECK_SAID_NO)


@app.command()
def verify(ref: Ref = "workspace") -> None:
    """Train again, and check the recorded result."""
    from pipeline.commands.verify.command import verify

    finding = verify(_root(), ref)
    terminal.show_lines(finding.lines)
    if not finding.reproduced:
        raise typer.Exit(CHECK_SAID_NO)


@app.command()
def log(refs: Refs = None) -> None:
    """Make sure that these results are in MLflow."""
    from pipeline.commands.log import log

    logged = log(_root(), refs or ["workspace"])
    terminal.show_lines([f"{run_id} {name}" for run_id, name in logged])


@app.command()
def ui(
    refs: Refs = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: 5000 if free.")] = None,
    browser: Browser = True,
) -> None:
    """Open MLflow on the runs, on a sweep by its name, or on these REFs and their verdict."""
    from pipeline.commands.ui import show

    show(_root(), refs or [], port, partial(_announce, browser=browser))


@app.command()
def runs(style: Annotated[Literal["text", "markdown", "csv"], Option("--format")] = "text") -> None:
    """Rank the runs on validation."""
    from pipeline.commands.runs import rank
    from pipeline.report.rankings import runs_table

    ranked, metric = rank(_root())
    if ranked:
        print(runs_table(ranked, metric, style))
    else:
        terminal.note("There are no runs yet. Make one with `dvc repro`, or `digitlab log REF`.")


@app.command()
def promote(
    ref: Ref = "workspace",
    force: Annotated[bool, Option("--force", help="Promote it whatever the verdict.")] = False,
) -> None:
    """Make a model the champion, if it passes the gate and is not behind."""
    from pipeline.commands.promote import promote
    from pipeline.report.promotion import describe

    promotion = promote(_root(), ref, force)
    terminal.show_lines(describe(promotion))
    if promotion.version is None:
        raise typer.Exit(CHECK_SAID_NO)


@app.command()
def data(
    path: Annotated[Path | None, Argument(metavar="[PATH]", help="Default: data.source.")] = None,
    style: Annotated[Literal["text", "json"], Option("--format")] = "text",
    show: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw examples of each class.")
    ] = None,
) -> None:
    """Show what would be trained on: classes, splits, preparation and copies."""
    from pipeline.commands.data import inspect
    from pipeline.report.data import as_json, as_text

    inspection = inspect(path, show)
    print(as_json(inspection) if style == "json" else as_text(inspection))


@app.command()
def predict(
    paths: Annotated[list[Path], Argument(metavar="FILE...", help="Pictures, tables or folders.")],
    model: Annotated[str, Option(metavar="REF")] = "workspace",
    style: Annotated[Literal["text", "csv"], Option("--format")] = "text",
    show: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw what the model saw.")
    ] = None,
    handwriting: Annotated[
        bool | None,
        Option(help="Prepare pictures as MNIST's were, or only resize. Default: as in training."),
    ] = None,
) -> None:
    """Classify pictures or the rows of tables."""
    from pipeline.commands.predict import predict
    from pipeline.report.predictions import table

    classified, faults = predict(_root(), paths, model, handwriting, show)
    if classified:
        print(table(classified, style))
    if faults:
        raise Problem("\n".join(faults))


@app.command()
def serve(
    ref: Ref = "workspace",
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: 8000 if free.")] = None,
    browser: Browser = True,
) -> None:
    """Classify pictures over HTTP, on this machine, with a page to try it on."""
    from pipeline.commands.serve.app import serve

    serve(_root(), ref, port, partial(_announce, browser=browser))


@app.command()
def use(recipe: Annotated[str, Argument(metavar="RECIPE")]) -> None:
    """Write recipes/RECIPE.yaml into params.yaml."""
    from pipeline.commands.use import use

    _show_changes(use(_root(), recipe))


@app.command("set")
def set_(arguments: Annotated[list[str], Argument(metavar="KEY=VALUE...")]) -> None:
    """Validate values, such as train.steps=500, and write them into params.yaml."""
    from pipeline.commands.set import assign

    _show_changes(assign(_root(), arguments))


@app.command()
def sweep(
    axes: Annotated[list[str], Argument(metavar="KEY=V1,V2|KEY=LOW..HIGH...")],
    budget: Annotated[
        int | None,
        Option(metavar="SEEDS", help="Search, and train this many seeds. Default for a range: 60."),
    ] = None,
    apply: Annotated[bool, Option("--apply", help="Write the winner into params.yaml.")] = False,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Train on a Ray cluster.")] = None,
) -> None:
    """Train a grid of settings, or search ranges of them, and rank them on validation."""
    from pipeline.commands.sweep.command import sweep
    from pipeline.report.rankings import search_table, sweep_table

    swept = sweep(_root(), axes, budget, ray)
    if swept.searched:
        print(search_table(swept.searched, swept.ranked[0], swept.keys, swept.metric))
    else:
        print(sweep_table(swept.ranked, swept.keys, swept.metric))
    print(swept.link)
    if apply:
        _show_changes(swept.apply_winner(_root()))


@app.command()
def watch(base: Annotated[str, Argument(metavar="[BASE]")] = "HEAD") -> None:
    """After each save, train, log, and print the verdict against BASE."""
    from pipeline.commands.watch.command import watch
    from pipeline.report import wording

    for finished in watch(_root(), base):
        if finished.result:
            terminal.note(wording.summarise(finished.result, finished.comparison, finished.seconds))
        for fault in finished.faults:
            terminal.note(f"Error: {fault}")
        if finished.comparison:
            terminal.show_lines(wording.describe(finished.comparison, str).first_lines)
        sys.stdout.flush()


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    upgrade: Annotated[
        bool, Option("--upgrade", help="Bring a project from an earlier release up to date.")
    ] = False,
) -> None:
    """Start a project that uses the installed package."""
    from pipeline.commands.init import command as init

    if not upgrade:
        init.init(folder)
        terminal.note(f"Started a project in {folder}. Run `dvc repro` there.")
    elif changed := init.upgrade(folder):
        terminal.show_lines([f"Wrote {path}" for path in changed])
        terminal.note(f"Upgraded {folder}. Run `dvc repro` there, and commit.")
    else:
        terminal.note(f"{folder} is already up to date.")


def _root() -> Path:
    from pipeline.project import find_root

    return find_root()


def _announce(addresses: list[str], browser: bool) -> None:
    print("\n".join(addresses), flush=True)
    if browser:
        webbrowser.open(addresses[0])


def _show_changes(changes: dict[str, tuple[Any, Any]]) -> None:
    terminal.show_lines([f"{key}: {old} -> {new}" for key, (old, new) in changes.items()])
    if changes:
        terminal.note("Run `dvc repro` to apply this.")
    else:
        terminal.note("params.yaml already has these values.")
