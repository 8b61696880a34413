"""The `digitlab` command. Each subcommand imports only what it needs."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from pipeline import console, project
from pipeline.console import Problem, note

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


@app.command()
def compare(
    base: Annotated[str, Argument(metavar="BASE")],
    candidate: Annotated[str, Argument(metavar="[CANDIDATE]")] = "workspace",
    style: Annotated[Literal["text", "markdown", "html", "json"], Option("--format")] = "text",
    split: Literal["test", "validation"] = "test",
    margin: Annotated[float, Option(help="Points of accuracy too few to matter.")] = 0.25,
    fail_if_worse: Annotated[bool, Option("--fail-if-worse", help="Exit with 1 on worse.")] = False,
) -> None:
    """Say whether CANDIDATE is better or worse than BASE."""
    if not 0 <= margin <= 100:
        raise Problem(f"--margin is {margin}. Give points of accuracy, from 0 to 100.")
    from pipeline.data.dataset import Dataset
    from pipeline.review import comparison, references, reports

    root = project.find_root()
    found = comparison.compare(
        references.resolve(root, base), references.resolve(root, candidate), split, margin / 100
    )
    data, scored = Dataset.at_hand(root / project.DATASET), found.base.result.record.data
    pictures = (
        data.pictures(split) if data and data.about.splits[split] == scored.splits[split] else None
    )
    if style == "html":
        from pipeline.review import page

        print(page.render(found, pictures))
    elif style == "text":
        print(reports.text(found, pictures))
    else:
        print(reports.markdown(found) if style == "markdown" else reports.as_json(found))
    raise typer.Exit(int(fail_if_worse and found.verdict == "worse"))


@app.command()
def verify(ref: Ref = "workspace") -> None:
    """Train again, and check the recorded result."""
    from pipeline.review import verify

    finding = verify.verify(project.find_root(), ref)
    print("\n".join(map(console.printable, finding.lines)))
    raise typer.Exit(int(not finding.reproduced))


@app.command()
def log(refs: Refs = None) -> None:
    """Make sure that these results are in MLflow."""
    console.skip_imports(*console.UNUSED_BY_MLFLOW)
    from pipeline.review import references

    root = project.find_root()
    found = [references.resolve(root, name) for name in refs or ["workspace"]]
    with references.open_store(root) as store:
        for reference in found:
            print(reference.log(store), console.printable(reference.result.name))


@app.command()
def ui(
    refs: Refs = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="5000, or any free one.")] = None,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Open MLflow on the runs, or on a comparison of these."""
    console.skip_imports(*console.UNUSED_BY_MLFLOW)
    from pipeline.review import references

    root = project.find_root()
    has_result = (root / project.RESULTS / "result.json").exists()
    found = [references.resolve(root, name) for name in refs or ["workspace"] * has_result]
    with references.open_store(root) as store:
        from pipeline.tracking import ui, views

        page = views.table(store.experiment_id)
        logged = [store.client.get_run(reference.log(store)).info for reference in found]
        if refs:
            page = views.comparison(
                [run.experiment_id for run in logged], [run.run_id for run in logged]
            )
    ui.show(store.uri, page, port, browser)


@app.command()
def runs(style: Annotated[Literal["text", "markdown", "csv"], Option("--format")] = "text") -> None:
    """Rank the runs by validation accuracy."""
    from pipeline.review import references

    root = project.find_root()
    if not references.has_store(root):
        note("There are no runs yet. Make one with `dvc repro`, or `digitlab log REF`.")
        return
    with references.open_store(root) as store:
        from pipeline.tracking import ranking

        print(ranking.render(ranking.ranked(store), style))


@app.command()
def promote(
    ref: Ref = "workspace",
    force: Annotated[bool, Option("--force", help="Skip the comparison.")] = False,
) -> None:
    """Make a model the champion, unless it is worse."""
    from pipeline.review import references

    candidate = references.resolve(project.find_root(), ref)
    from pipeline.review import promotion

    promoted, message = promotion.promote(candidate, force)
    print(message)
    raise typer.Exit(int(not promoted))


@app.command()
def predict(
    paths: Annotated[list[Path], Argument(metavar="FILE...", help="Pictures, folders or tables.")],
    model: Annotated[str, Option(metavar="REF")] = "workspace",
    style: Annotated[Literal["text", "csv"], Option("--format")] = "text",
    show: Annotated[
        Path | None, Option(metavar="FILE.png", help="Draw what the model saw.")
    ] = None,
    handwriting: Annotated[
        bool | None,
        Option(
            help="Prepare pictures as MNIST's were, or only resize. Default: as the data suggests."
        ),
    ] = None,
) -> None:
    """Classify pictures or the rows of tables."""
    import numpy as np

    from pipeline import files, predict
    from pipeline.review import references

    if show and (
        show.suffix.lower() != ".png" or show.resolve() in [path.resolve() for path in paths]
    ):
        raise Problem(f"--show would write a picture over {show}. Name a new .png file.")
    reference = references.resolve(project.find_root(), model)
    if (folder := reference.model()) is None:
        raise Problem(f"The model of {model} is not at hand. Run `dvc pull`, or `dvc repro` there.")
    if changes := reference.changes():
        note(f"This model is from before these changes: {'; '.join(changes)}.")
    about = reference.result.record.data
    if handwriting is not None:
        about = about.model_copy(update={"handwriting": handwriting})
    inputs, faults = predict.gather(paths, about)
    if inputs:
        console.skip_imports(*console.UNUSED_BY_KERAS)
        from pipeline.model import export

        probabilities = export.classify(folder, np.stack([one.image.ravel() for one in inputs]))
        print(predict.report(inputs, probabilities, about.classes, style))
        if show:
            files.write(
                show.parent, {show.name: predict.sheet(inputs, probabilities, about.classes)}
            )
    if faults:
        raise Problem("\n".join(faults))


@app.command()
def use(recipe: Annotated[str, Argument(metavar="RECIPE")]) -> None:
    """Write recipes/RECIPE.yaml into params.yaml."""
    from pipeline import recipes

    _show_changes(recipes.use(project.find_root(), recipe))


@app.command()
def sweep(
    axes: Annotated[list[str], Argument(metavar="KEY=V1,V2...")],
    apply: Annotated[bool, Option("--apply", help="Write the winner into params.yaml.")] = False,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Train on a Ray cluster.")] = None,
) -> None:
    """Train a grid of settings, and rank it on validation."""
    from pipeline import params, recipes
    from pipeline.data import sources
    from pipeline.review import references
    from pipeline.sweep import cluster, grid, workers

    root = project.find_root()
    settings = params.load(root)
    keys, wanted = grid.expand(settings, axes)
    dataset = sources.current(settings.data, root)
    with (
        cluster.connect(ray, dataset) if ray else workers.local(dataset) as pool,
        references.open_store(root) as store,
    ):
        from pipeline.sweep import driver, ranking
        from pipeline.tracking import ui, views

        ranked = ranking.rank(driver.run(root, store, dataset, wanted, pool))
        print(ranking.table(ranked, keys))
        if not (finished := [trial.run_id for trial in ranked if trial.validation]):
            raise Problem("Every trial diverged. Try lower learning rates.")
        print(ui.link(store.uri, views.comparison([store.experiment_id], finished)))
    if apply:
        _show_changes(recipes.apply(root, {key: ranked[0].recipe.flat()[key] for key in keys}))


@app.command()
def init(folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Start a project that uses the installed package."""
    from pipeline import scaffold

    scaffold.init(folder)
    note(f"Started a project in {folder}. Run `dvc repro` there.")


def _show_changes(changed: dict[str, tuple[Any, Any]]) -> None:
    for key, (old, new) in changed.items():
        print(f"{key}: {old} -> {new}")
    note("Run `dvc repro` to train this." if changed else "params.yaml already has these values.")


def main() -> None:
    console.run(lambda: app(prog_name="digitlab"))
