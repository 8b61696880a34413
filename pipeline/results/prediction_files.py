"""Read predictions from any framework, as CSV with the columns example, label and seed_N."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.data.formats import delimited
from pipeline.data.labels import class_name, is_number
from pipeline.errors import Problem
from pipeline.verdict import arrays
from pipeline.verdict.predictions import Predictions

ROWS_PER_CHUNK = 100_000
MAX_BYTES = 2**30
LAYOUT = "Give it the columns example, label, and seed_0, seed_1, ... with the predicted classes."


class MatchedPredictions(NamedTuple):
    base: Predictions
    candidate: Predictions
    classes: list[str]  # the name of each class number
    sources: list[str]  # the name of each example


def read_pair(base: Path, candidate: Path) -> MatchedPredictions:
    old, new = _read(base), _read(candidate)
    for path, table, other_path, other in (
        (base, old, candidate, new),
        (candidate, new, base, old),
    ):
        unmatched = table.index[~table.index.isin(other.index)]
        if len(unmatched):
            raise Problem(
                f"{other_path} lacks {len(unmatched):,} of the {len(table):,} examples in {path}, "
                f"such as {unmatched[0]}. Score both sides on the same examples."
            )
    new = new.loc[old.index]

    relabelled = old.index[old["label"] != new["label"]]
    if len(relabelled):
        example = relabelled[0]
        raise Problem(
            f"{len(relabelled):,} examples have different labels in the two files: {example} is "
            f"{old['label'][example]} in {base}, and {new['label'][example]} in {candidate}. "
            "Check that `example` names the same thing in both."
        )
    if len(old) < 2:
        raise Problem(f"{base} has fewer than two examples. Give it one row for each.")

    old_seeds, new_seeds = (sorted(table.columns.drop(["label", "source"])) for table in (old, new))
    first, second, classes = arrays.to_predictions(
        old[old_seeds].to_numpy(str).T, new[new_seeds].to_numpy(str).T, old["label"].to_numpy(str)
    )
    first, second = replace(first, seeds=old_seeds), replace(second, seeds=new_seeds)
    return MatchedPredictions(first, second, classes, new["source"].tolist())


def _read(path: Path) -> pd.DataFrame:
    """Read a table indexed by example, with `label`, `source` and a numbered column per seed."""
    if path.stat().st_size > MAX_BYTES:
        raise Problem(f"{path} is over 1 GiB. Pass its arrays to digitlab.compare in Python.")
    with delimited.open_frames(path, _is_header) as opened:
        if not opened.header or not _is_header(opened.header):
            raise Problem(f"{path} has no header with `example` and `label`. {LAYOUT}")
        if not opened.sample:
            raise Problem(f"{path} has no examples. Give it one row for each.")
        header = [name.strip().lower() for name in opened.header]
        rows = pd.concat(opened.chunks(ROWS_PER_CHUNK, range(opened.width)))
    rows = rows.iloc[:, : len(header)].fillna("")

    columns = _find_columns(path, header)
    table = pd.DataFrame({name: _tidy(rows[position]) for name, position in columns.items()})
    table = table[(table != "").any(axis=1)]
    for name, position in columns.items():
        is_empty = table[name] == ""
        if is_empty.any():
            raise Problem(
                f"{path}, line {is_empty.idxmax()}: {header[position]} is empty. Fill it in."
            )
        if isinstance(name, int):
            _check_predictions(path, header[position], table[name], table["label"])
    repeats = table["example"][table["example"].duplicated()]
    if len(repeats):
        raise Problem(
            f"{path}, line {repeats.index[0]}: example {repeats.iloc[0]} has a row already. "
            "Give each example one row, and a name of its own."
        )
    sources = table["example"]
    if "source" in header:
        given = rows[header.index("source")]
        sources = sources.where(given == "", given)
    return table.assign(source=sources).set_index("example")


def _is_header(row: list[str]) -> bool:
    return {"example", "label"} <= {name.strip().lower() for name in row}


def _find_columns(path: Path, header: list[str]) -> dict[str | int, int]:
    columns: dict[str | int, int] = {}
    for position, name in enumerate(header):
        seed = re.fullmatch(r"seed[ _-]?(\d+)", name)
        if seed or name in ("example", "label"):
            key = int(seed[1]) if seed else name
            if key in columns:
                raise Problem(f"{path} has two columns named {name}. Rename or remove one.")
            columns[key] = position
    if len(columns) == 2:
        raise Problem(f"{path} has no column of predictions. {LAYOUT}")
    return columns


def _tidy(column: pd.Series) -> pd.Series:
    """Give 7, 7.0 and " 7" one spelling. Each distinct value is converted only once."""
    codes, values = column.factorize()
    names = np.array([class_name(value) for value in values], dtype=object)
    return pd.Series(names[codes], column.index, dtype=object)


def _check_predictions(path: Path, name: str, column: pd.Series, labels: pd.Series) -> None:
    """Refuse fractions and misspelt labels. A class that no example has is allowed."""
    classes = {label.casefold(): label for label in labels.unique()}
    for line, value in column[~column.isin(labels)].drop_duplicates().items():
        if is_number(value) and not value.lstrip("-").isdecimal():
            raise Problem(
                f"{path}, line {line}: {name} is {value}. Give classes, not probabilities."
            )
        if value.casefold() in classes:
            raise Problem(
                f"{path}, line {line}: {name} is {value}, but the label is spelt "
                f"{classes[value.casefold()]}. Use one spelling."
            )
