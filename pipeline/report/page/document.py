"""Fill in the page's template."""

import base64
import hashlib
from pathlib import Path

import jinja2
from markupsafe import Markup

from pipeline.errors import counted
from pipeline.report import axes, curves, escapes, wording
from pipeline.report.page import classes, examples
from pipeline.report.phrases import describe_preparation, score_name
from pipeline.results.comparison import Comparison
from pipeline.results.result import Result

FOLDER = Path(__file__).parent


def render(comparison: Comparison, mlflow_link: str | None = None) -> str:
    judgement = comparison.judgement
    results = comparison.results or ()
    script = (FOLDER / "page.js").read_text("utf-8")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=True,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {"ticks": axes.ticks, "place": axes.place}
    return environment.get_template("page.html").render(
        words=wording.describe(comparison, str, with_examples=False),
        names=comparison.names,
        score=score_name(judgement.metric, comparison.split),
        origins=_origins(comparison),
        judgement=judgement,
        curves=curves.panels(results) if results else [],
        curves_legend=curves.legend(results),
        classes=classes.rows(comparison),
        groups=examples.groups(comparison),
        lacks_data=bool(results) and comparison.pictures is None,
        mlflow_link=mlflow_link,
        style=Markup((FOLDER / "page.css").read_text("utf-8")),
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _printable(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return escapes.for_terminal(str(value)) if is_text else value


def _origins(comparison: Comparison) -> list[list[str]]:
    results = comparison.results
    if results is None or comparison.commits is None:
        return []
    return [
        ["commit", *comparison.commits],
        ["run", *(result.name for result in results)],
        ["data", *map(_describe_data, results)],
    ]


def _describe_data(result: Result) -> str:
    data = result.provenance.data
    examples = counted(sum(split.count for split in data.splits.values()), "example")
    return f"{data.name} ({data.digest[:6]}): {examples}, {describe_preparation(data.preparation)}"
