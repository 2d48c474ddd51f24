"""New rows, in batches, in the form of the columns that a model was trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from talweg.tables import names, words
from talweg.tables.kinds import Kind
from talweg.tables.options import ReadOptions
from talweg.tables.table import Table, blaming


@dataclass(frozen=True)
class Wanted:
    name: str
    kind: Kind
    levels: Sequence[str] = ()


class MatchedRows:
    """The `wanted` columns of a file, and the `copied` ones as it writes them.

    Without a header, a file must hold the wanted columns alone and in order, unless the model
    was itself trained on such a file: then it may also have that file's layout.
    """

    def __init__(
        self,
        path: Path,
        wanted: Sequence[Wanted],
        copied: Sequence[str] = (),
        options: ReadOptions | None = None,
    ) -> None:
        self._path, self._wanted = path, wanted
        with blaming(path):
            self._table = Table(path, [*(column.name for column in wanted), *copied], options)
            self._found = self._match()
            self._copied = [name for each in copied for name in self._table.select(each)]
        self.notes = self._table.notes

    def _match(self) -> list[str]:
        table, wanted = self._table, [column.name for column in self._wanted]
        if table.has_header:
            return list(map(table.names.find, wanted))
        if all(name in table.names for name in wanted):
            return wanted
        if len(table.columns) != len(wanted):
            raise ValueError(f"no header names the model's columns: {names.listing(wanted)}")
        if table.options.header_row != 0 and not all(map(names.is_unnamed, wanted)):
            raise ValueError(
                f"there is no header; if the columns are {names.listing(wanted)} in that order, "
                "say so with --no-header"
            )
        return table.columns

    def __iter__(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        pairs = list(zip(self._wanted, self._found, strict=True))
        numeric = [n for column, n in pairs if column.kind == "number" and n not in self._copied]
        with blaming(self._path):
            for cells in self._table.cells(numeric):
                matched = pl.DataFrame(self._convert(cells, *pair) for pair in pairs)
                yield matched, cells[self._copied]

    def _convert(self, cells: pl.DataFrame, column: Wanted, name: str) -> pl.Series:
        values = self._table.convert(cells, name, column.kind)
        if column.kind == "text":
            if gap_like := [level for level in column.levels if words.is_gap(level)]:
                written = cells[name].cast(pl.String)  # a model fitted in Python may know "NA"
                values = written.zip_with(written.is_in(gap_like).fill_null(False), values)
            values = words.match_levels(values, column.levels)
        return values.alias(column.name)
