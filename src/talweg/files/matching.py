"""New rows, in batches, in the form of the columns that a model was trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from talweg.data.columns import Column
from talweg.files import names, words
from talweg.files.options import ReadOptions
from talweg.files.reader import Reader, blaming, open_file
from talweg.files.review import codes_in_targets, refuse_codes
from talweg.files.roles import as_floats, drop_unlabelled
from talweg.files.source import BATCH_CELLS
from talweg.model.model import Model


class MatchedRows:
    """Batches of the used `columns` under the model's names, and of `copied` ones as written."""

    def __init__(
        self,
        path: Path,
        columns: Sequence[Column],
        copied: Sequence[str] = (),
        options: ReadOptions | None = None,
        targets: Sequence[Column] = (),
    ) -> None:
        self._path = path
        with blaming(path):
            expected = [*(column.name for column in columns), *copied]
            self._table = table = open_file(path, expected, options)
            self._found = _locate(table, columns)
            table.required = table.columns
            if targets:  # A time is predicted in seconds, but the file may write it as 1:30.
                self._found = {_as_written(table, c, n, targets): n for c, n in self._found.items()}
            self._copied = list(
                dict.fromkeys(n for each in copied for n in table.names.select(each))
            )
        self.notes = table.notes

    def batches(self, most_rows: int = BATCH_CELLS) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        table, found, copied = self._table, self._found, self._copied
        with blaming(self._path):
            numeric = {name for c, name in found.items() if c.kind == "number"}.difference(copied)
            for batch in table.cells(numeric):
                for cells in batch.iter_slices(most_rows):
                    matched = [self._convert(cells, column) for column in found]
                    yield pl.DataFrame(matched), pl.DataFrame([cells[name] for name in copied])

    def _convert(self, cells: pl.DataFrame, column: Column) -> pl.Series:
        name = self._found[column]
        values = self._table.convert(cells, name, column.kind)
        if column.kind == "text":
            values = words.match_levels(values, cells[name], column.levels)
        return values.alias(column.name)


def _as_written(table: Reader, column: Column, name: str, targets: Sequence[Column]) -> Column:
    is_time = (
        column in targets and column.kind == "number" and table.kind(table.head, name) == "time"
    )
    return column._replace(kind="time") if is_time else column


def _locate(table: Reader, columns: Sequence[Column]) -> dict[Column, str]:
    """The file's name for each column.

    A file without a header has the layout of the training file, or the model's columns alone.
    """
    used = [column for column in columns if column.used]
    wanted = [column.name for column in used]
    if table.has_header or all(name in table.names for name in wanted):
        return {column: table.names.named(column.name) for column in used}
    if len(table.columns) != len(columns):
        raise ValueError(f"no header names the model's columns: {names.listing(wanted)}")
    if table.options.header_row != 0 and not all(map(names.is_unnamed, wanted)):
        raise ValueError(
            f"there is no header; if the columns are {names.listing([c.name for c in columns])} "
            "in that order, say so with --no-header"
        )
    return dict(zip(columns, table.columns, strict=True))


def with_marks_of(model: Model, options: ReadOptions) -> ReadOptions:
    """These options with the model's own marks for gaps, unless they say otherwise of one."""
    gaps = [m for m in model.summary.get("missing", ()) if m not in options.not_missing]
    data = [m for m in model.summary.get("not_missing", ()) if m not in options.missing]
    return replace(
        options, missing=(*options.missing, *gaps), not_missing=(*options.not_missing, *data)
    )


class Labelled(NamedTuple):
    X: pl.DataFrame
    y: pl.DataFrame
    weights: pl.Series | None
    notes: list[str]


def read_labelled(path: Path, model: Model, weight: str | None, options: ReadOptions) -> Labelled:
    """The rows that have the model's targets."""
    options = with_marks_of(model, options)
    classes = [] if model.schema.classes is None else model.schema.classes.tolist()
    labels = tuple(map(str, classes))
    targets = [
        Column(name, "text" if labels else "number", labels) for name in model.schema.targets
    ]
    weights = [Column(weight, "number")] if weight else []
    matched = MatchedRows(path, [*model.schema.columns, *targets, *weights], (), options, targets)
    rows = pl.concat((batch for batch, _ in matched.batches()), how="vertical_relaxed")
    with blaming(path):
        rows = drop_unlabelled(rows, model.schema.targets, matched.notes)
        y = rows[model.schema.targets]
        if labels:
            written = pl.concat(y.get_columns()).drop_nulls().unique()
            if unknown := sorted(set(written).difference(labels)):
                raise ValueError(f"the model does not know the class {names.listing(unknown)}")
            y = y.select(pl.all().replace_strict(labels, classes))
        else:
            y = pl.DataFrame(map(as_floats, y))
            refuse_codes(codes_in_targets(y), options)
    X = rows[[column.name for column in model.schema.columns if column.used]]
    return Labelled(X, y, rows[weight] if weight else None, matched.notes)
