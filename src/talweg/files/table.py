"""A file as typed columns, whole or in batches."""

import functools
import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from talweg.files import dates, kinds, numbers, parquet, totals, words
from talweg.files.delimited import Delimited
from talweg.files.kinds import Kind
from talweg.files.names import Names
from talweg.files.options import DateOrder, Decimal, ReadOptions
from talweg.files.source import ROW, Source
from talweg.limits import free_memory

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_NOUNS = {"number": "a number", "date": "a date", "boolean": "true or false"}
_GLANCE = 1000  # rows, which mostly suffice to show a convention
_Convention = TypeVar("_Convention")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file's name in front of what is found wrong with it."""
    try:
        yield
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise ValueError(f"{path}: {str(error).splitlines()[0]}") from None


def open_table(
    path: Path, expected: Collection[str] = (), options: ReadOptions | None = None
) -> "Table":
    """The `expected` column names help to find the table's sheet and its header."""
    options = options or ReadOptions()
    return Table(_source(path, expected, options), options)


def _source(path: Path, expected: Collection[str], options: ReadOptions) -> Source:
    path.stat()
    if parquet.is_parquet(path):
        return parquet.Parquet({file: parquet.scan(file, path) for file in parquet.files_in(path)})
    if not path.is_file():
        raise ValueError("a pipe cannot be read twice; save the table to a file")
    if path.suffix.lower() in _WORKBOOKS:
        from talweg.files.workbook import Workbook

        return Workbook(path, expected, options)
    return Delimited(path, expected, options)


class Table:
    """`cells` yields a source's rows as the file has them; `convert` gives a column its type."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self.options = source, options
        self.columns, self.has_header = self._source.names, self._source.has_header
        self.names = Names(self.columns)
        self.notes = list(self._source.notes)
        self._conventions: dict[tuple[str, Kind], Any] = {}
        head = next(self._data_rows(), None)
        if head is None:
            raise ValueError("there are no data rows")
        self.head = head

    def find(self, wanted: str) -> str:
        """The column with this name or, failing that, at this position from 1."""
        if wanted not in self.names and wanted.isdecimal() and 0 < int(wanted) <= len(self.columns):
            return self.columns[int(wanted) - 1]
        return self.names.find(wanted)

    def select(self, wanted: str) -> list[str]:
        """One column, or several with commas between them."""
        parts = wanted.split(",")
        if wanted in self.names or not (parts[0] in self.names or parts[0].isdecimal()):
            return [self.find(wanted)]
        return [self.find(part.strip()) for part in parts]

    def _data_rows(self, floats: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        for batch in self._source.batches(floats):
            if self.options.skip_rows:
                batch = batch.filter(~batch[ROW].is_in(list(self.options.skip_rows)))
            if (batch := _without_empty_rows(batch)).height:
                yield batch

    def cells(self, numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Batches of data rows, in which the columns named `numeric` are converted already."""
        floats = {name for name in numeric if self._is_plain(name)}
        sums = totals.RunningSums()
        batches = self._data_rows(floats)
        batch = next(batches, None)
        while batch is not None:
            following = next(batches, None)
            is_last = following is None and self._may_end_in_totals
            if is_last and (labelled := totals.labelled_rows(batch)).any():
                raise self._totals_error(batch[ROW].filter(labelled)[0])
            batch = batch.with_columns(self.convert(batch, name, "number") for name in numeric)
            if self._may_end_in_totals and numeric:
                sums.add(batch[list(numeric)])
            if is_last and sums.last_row_is_total():
                raise self._totals_error(batch[ROW][-1])
            yield batch
            batch = following

    def all_cells(self, names: Collection[str], verbatim: Collection[str] = ()) -> pl.DataFrame:
        """The named columns, whole. Numbers are converted on the way, unless wanted `verbatim`."""
        numeric = [
            name
            for name in names
            if name not in verbatim and self.kind(self.head, name) == "number"
        ]
        batches, size, free = [], 0.0, free_memory()
        for batch in self.cells(numeric):
            batches.append(batch[[ROW, *names]])
            size += batches[-1].estimated_size()
            if size > free / 2:
                raise MemoryError(
                    f"the first {batch[ROW][-1]:,} rows already fill half of the free memory; "
                    "fit on a sample, or on a cluster with --scheduler"
                )
        return pl.concat(batches, how="vertical_relaxed")

    def kind(self, cells: pl.DataFrame, name: str) -> Kind:
        return kinds.kind_of(cells[name], self.options.missing)

    def convert(self, cells: pl.DataFrame, name: str, kind: Kind) -> pl.Series:
        """A column of `cells` as `kind`. A cell that is neither that nor a gap is an error."""
        column, missing = cells.get_column(name), self.options.missing
        is_float = kind == "number" and column.dtype == pl.Float64
        if is_float and not missing and math.isfinite(column.sum()):
            return column
        values = kinds.cast(column, kind)
        if values is None or (kind == "number" and values.is_infinite().any()):
            text = words.trimmed(column.cast(pl.String), missing, is_text=kind == "text")
            values = self._parse(text, kind, cells[ROW])
            if values.null_count() > text.null_count():
                raise self._odd_cell_error(text, values, kind, cells[ROW])
        if kind == "number" and missing:  # -999 also stands for -999.0
            codes = pl.Series(missing).cast(pl.Float64, strict=False).drop_nulls()
            values = values.set(values.is_in(codes.to_list()), None)
        return values

    def where(self, row: int) -> str:
        return f"{self._source.row_word} {row}"

    def _parse(self, text: pl.Series, kind: Kind, rows: pl.Series) -> pl.Series:
        if kind == "text":
            return text.str.normalize("NFC")
        if kind == "boolean":
            return words.parse_booleans(text)
        if kind == "date":
            return dates.parse(text, self._date_order(text, rows))
        return numbers.parse(text, self._decimal(text, rows))

    def _is_plain(self, name: str) -> bool:
        """Whether a column starts with numbers that the CSV parser can read by itself."""
        head = self.head[name]
        if head.dtype != pl.String or self.options.decimal == "comma":
            return False
        if head.cast(pl.Float64, strict=False).null_count() > head.null_count():
            return False
        return self._source.separator == "," or self._decimal_in_head == "point"

    def _decimal(self, text: pl.Series, rows: pl.Series) -> Decimal:
        """The column's own decimal mark, else its neighbours'. 1,234 alone shows neither."""
        if self.options.decimal or not text.str.contains("[.,]").any():
            return self.options.decimal or "point"
        if decimal := self._shown(text, "number", numbers.decimal_shown):
            return decimal
        separator, has_commas = self._source.separator, text.str.contains(",").any()
        # In a workbook, true numbers come with a point whatever the text beside them has.
        if (decimal := self._decimal_in_head) and (separator or has_commas or decimal == "point"):
            return decimal
        if separator == "," or not (has_commas or decimal or separator in (";", "\t")):
            return "point"
        readings = numbers.parse(text, "point"), numbers.parse(text, "comma")
        self._refuse_doubt(text, rows, readings, "--decimal point or --decimal comma")
        return "point"

    def _date_order(self, text: pl.Series, rows: pl.Series) -> DateOrder:
        if self.options.date_order or not text.str.contains(r"^\d\d?[-/ ]\d").any():
            return self.options.date_order or "dmy"
        if order := self._shown(text, "date", dates.order_shown):
            return order
        readings = dates.parse(text, "dmy"), dates.parse(text, "mdy")
        self._refuse_doubt(text, rows, readings, "--date-order dmy or --date-order mdy")
        return "dmy"

    @functools.cached_property
    def _decimal_in_head(self) -> Decimal | None:
        text = [column.head(_GLANCE) for column in self.head if column.dtype == pl.String]
        return numbers.decimal_shown(pl.concat(text).str.strip_chars()) if text else None

    def _shown(
        self, text: pl.Series, kind: Kind, shown: Callable[[pl.Series], _Convention | None]
    ) -> _Convention | None:
        """The first convention that a column shows, reading ahead in the file if need be."""
        key = text.name, kind
        if key not in self._conventions:
            later = (b[text.name].cast(pl.String).str.strip_chars() for b in self._data_rows())
            evidence = map(shown, chain([text.head(_GLANCE), text], later))
            self._conventions[key] = next(filter(None, evidence), None)
        return self._conventions[key]

    def _refuse_doubt(
        self, text: pl.Series, rows: pl.Series, readings: tuple[pl.Series, pl.Series], fix: str
    ) -> None:
        if (differ := readings[0] != readings[1]).any():
            i = differ.arg_true()[0]
            raise ValueError(
                f"{self.where(rows[i])}, column {text.name!r}: {text[i]!r} could be "
                f"{readings[0][i]} or {readings[1][i]}; say which with {fix}"
            )

    def _odd_cell_error(
        self, text: pl.Series, values: pl.Series, kind: Kind, rows: pl.Series
    ) -> ValueError:
        i = (values.is_null() & text.is_not_null()).arg_true()[0]
        cell = text[i] if len(text[i]) <= 40 else text[i][:40] + "…"
        return ValueError(
            f"{self.where(rows[i])}, column {text.name!r}: {cell!r} is not {_NOUNS[kind]}; correct "
            f"it, read it as a gap with --missing {cell!r}, drop the row with --skip-rows "
            f"{rows[i]}, or fit with the column as --categorical or --ignore"
        )

    @property
    def _may_end_in_totals(self) -> bool:
        return not (self.options.keep_last_row or isinstance(self._source, parquet.Parquet))

    def _totals_error(self, row: int) -> ValueError:
        return ValueError(
            f"{self.where(row)} looks like a totals row; leave it out with --skip-rows {row}, "
            "or keep it with --keep-last-row"
        )


def _without_empty_rows(batch: pl.DataFrame) -> pl.DataFrame:
    empty = pl.repeat(True, batch.height, eager=True)
    for column in batch.drop(ROW):
        is_text = column.dtype == pl.String
        empty &= (column.str.strip_chars() == "").fill_null(True) if is_text else column.is_null()
        if not empty.any():
            return batch
    return batch.filter(~empty)
