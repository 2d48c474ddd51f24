"""The cautions on a file's columns, with advice for the command line."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from talweg.data.cautions import Caution, find_codes
from talweg.data.examples import to_examples
from talweg.data.moments import Moments
from talweg.data.part import read_part
from talweg.files.options import ReadOptions, Roles
from talweg.files.reader import blaming
from talweg.files.roles import Dataset, Understood, read_dataset
from talweg.network.rows import LocalRows, Shard

_DROPPING = "identifier", "label"
_ADVICE = {
    "identifier": "--use keeps it.",
    "label": "It is left out as an identifier; --use keeps it.",
    "counter": "It is kept. If the order of the rows will mean nothing later, --ignore it.",
    "group": "If it identifies a specimen with several rows, give it as --group.",
    "leak": "If it will not be known when you predict, leave it out with --ignore.",
    "code": "If that marks a gap, give --missing {code:.10g}.",
    "fellow": "If they are results, name them with --target or --ignore.",
    "serial date": "If they are a spreadsheet's serial numbers for dates, format them as dates.",
}


def read_reviewed(path: Path, roles: Roles, options: ReadOptions) -> Dataset:
    data = read_dataset(path, roles, options)
    with blaming(path):
        return review(data, options)


def review(data: Dataset, options: ReadOptions) -> Dataset:
    """The data without its identifiers, and with a note for each caution."""
    classify = data.task == "classification"
    part = LocalRows(read_part(data.X, data.y, None, classify))
    found = to_examples(part, classify, None, 0, keep=data.roles.use).cautions
    refuse_codes((caution for caution in found if caution.column in data.y.columns), options)
    # A file has every column that anyone recorded, so a name such as id weighs more than in Python.
    left_out = {caution.column for caution in found if caution.topic in _DROPPING}
    if len(left_out) == data.X.width:
        left_out = {caution.column for caution in found if caution.topic == "identifier"}
    found = tuple(
        caution
        for caution in found
        if (caution.column in left_out) == (caution.topic in _DROPPING)
        and not _is_data(caution, options)
    )
    columns = [
        Understood(column.name, "left out: identifier") if column.name in left_out else column
        for column in data.columns
    ]
    notes = [f"{c.finding} {_ADVICE[c.topic].format(code=c.code)}" for c in found]
    X = data.X[[name for name in data.X.columns if name not in left_out]]
    return replace(data, X=X, columns=columns, notes=data.notes + notes)


def codes_in_targets(y: pl.DataFrame) -> Iterator[Caution]:
    targets, index = y.to_numpy(order="c"), np.arange(y.height)
    rows = LocalRows(Shard(targets, targets, np.empty(0), index))
    return find_codes(rows, "targets", y.columns, Moments.of(targets, index), targets)


def refuse_codes(cautions: Iterable[Caution], options: ReadOptions) -> None:
    """A code in a target would be learned, or scored, as if it had been measured."""
    codes = [c for c in cautions if c.topic == "code" and not _is_data(c, options)]
    if codes:
        values = dict.fromkeys(f"{caution.code:.10g}" for caution in codes)
        gaps, data = (" ".join(f"--{o} {v}" for v in values) for o in ("missing", "not-missing"))
        raise ValueError(
            f"the target {codes[0].finding[:-1]}; if that marks a gap, give {gaps}, "
            f"or keep it with {data}"
        )


def _is_data(caution: Caution, options: ReadOptions) -> bool:
    given = pl.Series(options.not_missing, dtype=pl.String).cast(pl.Float64, strict=False)
    return caution.code is not None and caution.code in given
