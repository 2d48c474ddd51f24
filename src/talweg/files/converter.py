"""Giving a file's cells their types, by the conventions that the file shows."""

import functools
import math
import shlex
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from typing import Any, TypeVar, get_args

import numpy as np
import polars as pl

from talweg.data import dates
from talweg.data.cells import Kind, is_gap
from talweg.data.kinds import are_truths, kind_of_text
from talweg.files import numbers, words
from talweg.files.names import Names
from talweg.files.options import Decimal, ReadOptions
from talweg.files.source import NO_FLOATS, ROW, Floats, Source, as_ranges
from talweg.limits import check_limit

DTYPES: dict[Kind, pl.DataType] = {
    "number": pl.Float64(),
    "text": pl.String(),
    "date": pl.Datetime("us"),
    "time": pl.Duration("us"),
}
_ZONED_ISO_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)"
_GLANCE = 1000  # rows, which mostly suffice to show a kind or a convention
_MOST_MARKS = 8  # One message offers to read at most so many marks as gaps.
_Convention = TypeVar("_Convention")


class Converter:
    """It may read ahead in the source, to settle a convention or to list all faulty cells."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        check_limit("columns", len(source.names) - 1)
        self._source, self.options = source, options
        self.columns, self.has_header, self.row_word = (
            source.names,
            source.has_header,
            source.row_word,
        )
        self.names, self.notes = Names(self.columns), list(source.notes)
        self.required: Collection[str] = ()  # Columns that no advice may offer to leave out.
        self._conventions: dict[tuple[str, Kind], Any] = {}
        head = next(self._data_rows(), None)
        if head is None:
            raise ValueError("there are no data rows")
        self.head = head

    def _data_rows(self, floats: Floats = NO_FLOATS) -> Iterator[pl.DataFrame]:
        for batch in self._source.batches(floats):
            if self.options.skip_rows:
                batch = batch.filter(~batch[ROW].is_in(list(self.options.skip_rows)))
            if (batch := _without_empty_rows(batch)).height:
                yield batch

    def kind(self, cells: pl.DataFrame, name: str) -> Kind:
        """What a column's type says, or else the text of most of its cells."""
        column = cells.get_column(name)
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            return "number"
        if column.dtype.is_temporal():
            return "time" if column.dtype in (pl.Duration, pl.Time) else "date"
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
            raise ValueError(f"column {name!r} holds {column.dtype}; leave it out with --ignore")
        if column.dtype in (pl.Categorical, pl.Enum):
            return "text"
        if cells is self.head and any(
            self._gap_word(name, d) is not None for d in get_args(Decimal)
        ):
            return "number"
        column = column.cast(pl.String).drop_nulls()
        # A glance may meet nothing but gaps, and a late cell may be neither true nor false.
        for rows in column.sample(min(column.len(), _GLANCE), seed=0), column:
            filled = words.trimmed(rows, self.options, is_text=False).drop_nulls()
            counts = dict(filled.alias("text").value_counts().sort("text").iter_rows())
            if not are_truths(counts):
                return kind_of_text(counts)
        return "number" if counts else "text"

    def convert(self, cells: pl.DataFrame, name: str, kind: Kind) -> pl.Series:
        """A column of `cells` as `kind`. A cell that is neither that nor a gap is an error."""
        column, missing = cells.get_column(name), self.options.missing
        values = _typed(column, kind)
        if values is None and kind == "text":
            return self._levels(column.cast(pl.String))
        if values is None:
            text, values = self._parse(column.cast(pl.String), kind, cells[ROW])
            if values.null_count() > text.null_count():
                raise self._odd_cell_error(cells, name, kind)
        if missing and values.dtype == pl.Float64:  # -999 also stands for -999.0
            codes = pl.Series(missing).str.replace(",", ".").cast(pl.Float64, strict=False)
            values = values.set(values.is_in(codes.drop_nulls().to_list()), None)
        return values

    @property
    def separator(self) -> str | None:
        return self._source.separator

    @property
    def decimal(self) -> Decimal | None:
        """The decimal mark that the user named, or that the first rows show."""
        return self.options.decimal or self._decimal_in_head

    def where(self, row: int) -> str:
        return f"{self.row_word} {row}"

    def _levels(self, text: pl.Series) -> pl.Series:
        written = text.unique().drop_nulls()
        meant = words.trimmed(written, self.options, is_text=True).str.normalize("NFC")
        meant = meant.str.replace(words.GUARDED_FORMULA, "$1")
        differ = written.ne_missing(meant)
        return text.replace(written.filter(differ), meant.filter(differ)) if differ.any() else text

    def _parse(self, text: pl.Series, kind: Kind, rows: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The cells that are no gaps, and their values, with null for those that have none."""
        if kind == "number" and self._has_decimal_point:
            values = text.cast(pl.Float64, strict=False)
            if values.null_count() == text.null_count() and math.isfinite(values.sum()):
                return text, values
        text = words.trimmed(text, self.options, is_text=False)
        if kind == "date":
            return text, self._dates(text, rows)
        if kind == "time":
            seconds = {cell: dates.read_clock(cell) for cell in text.unique().drop_nulls()}
            values = text.replace_strict(seconds, default=None, return_dtype=pl.Float64)
            return text, (values.fill_nan(None) * 1e6).round().cast(pl.Int64).cast(DTYPES[kind])
        filled = text.drop_nulls()
        if filled.len() and are_truths(filled.head(1)) and are_truths(filled.unique()):
            return text, words.parse_truths(text)
        return text, numbers.parse(text, self._decimal(text, rows))

    def _dates(self, text: pl.Series, rows: pl.Series) -> pl.Series:
        """Times with a zone are marked as UTC."""
        if text.str.contains(f"^{dates.ISO_DATE}$").all():  # Polars reads these far quicker.
            cell = pl.first().str.replace("T", " ", literal=True)
            whole = cell + pl.lit(" 00:00:00").str.slice(cell.str.len_bytes() - 10)
            times = whole.str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False)
            return text.to_frame().select(times).to_series()
        if text.str.contains(f"^{_ZONED_ISO_TIME}$").all():
            text, form = text.str.replace("T", " ", literal=True), "%Y-%m-%d %H:%M:%S%.f%#z"
            return text.str.to_datetime(form, time_unit="us", time_zone="UTC", strict=False)
        every, firsts = text, text.is_first_distinct() & text.is_not_null()
        text, rows = text.filter(firsts), rows.filter(firsts)
        texts = text.to_list()
        microseconds, zoned = dates.read_dates(texts, self._is_day_first(text, texts, rows))
        values = pl.Series(microseconds).fill_nan(None).cast(pl.Int64)
        values = every.replace_strict(text, values)
        if not zoned.any():
            return values.cast(DTYPES["date"])
        for i in np.flatnonzero(~zoned & ~np.isnan(microseconds))[:1].tolist():
            raise ValueError(
                f"{self.where(rows[i])}, column {text.name!r}: {text[i]!r} has no time zone, "
                "though other times there have one; give all of them a zone, or none"
            )
        return values.cast(pl.Datetime("us", "UTC"))

    def _floats(self, names: Collection[str]) -> Floats:
        """Which of these columns begin with numbers that the CSV parser can read by itself."""
        if self._source.separator is None or not names:
            return NO_FLOATS
        decimal = "point" if self._has_decimal_point else self.decimal
        if decimal is None or (decimal == "comma" and self._source.separator == ","):
            return NO_FLOATS
        found = {n: word for n in names if (word := self._gap_word(n, decimal)) is not None}
        for name in found if decimal == "comma" else ():
            if self.head[name].str.contains(",", literal=True).any():
                self._conventions[name, "number"] = decimal
        return Floats(found, decimal == "comma")

    def _gap_word(self, name: str, decimal: Decimal) -> str | None:
        """The one word for a gap in a column that begins with bare numbers. None if it does not."""
        text = self.head.get_column(name).cast(pl.String)
        values = numbers.plain(text, decimal)
        if not values.count() or not math.isfinite(values.sum()):
            return None
        if values.null_count() == text.null_count():
            return ""
        word, *others = text.filter(values.is_null()).drop_nulls().unique()
        return word if not others and (is_gap(word) or word in self.options.missing) else None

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
        point, comma = numbers.parse(text, "point"), numbers.parse(text, "comma")
        for i in (point != comma).arg_true().head(1):
            raise ValueError(
                f"{self.where(rows[i])}, column {text.name!r}: {text[i]!r} could be "
                f"{point[i]} or {comma[i]}; say which with --decimal point or --decimal comma"
            )
        return "point"

    def _is_day_first(self, text: pl.Series, texts: list[str], rows: pl.Series) -> bool:
        if self.options.date_order or (i := dates.first_in_doubt(texts)) is None:
            order = self.options.date_order
            return order == "dmy" if order else dates.shows_day_first(texts) is not False
        shown = self._shown(text, "date", lambda s: dates.shows_day_first(s.drop_nulls().to_list()))
        if shown is None:
            raise ValueError(
                f"{self.where(rows[i])}, column {text.name!r}: {text[i]!r} could have the day or "
                "the month first; say which with --date-order dmy or --date-order mdy"
            )
        return shown

    @functools.cached_property
    def _decimal_in_head(self) -> Decimal | None:
        text = [column.head(_GLANCE) for column in self.head if column.dtype == pl.String]
        cells = pl.concat(text or [pl.Series(dtype=pl.String)])
        cells = cells.filter(cells.str.contains(r"\d[.,]|[.,]\d"))
        return numbers.decimal_shown(
            cells.gather_every(1 + len(cells) // _GLANCE).str.strip_chars()
        )

    @functools.cached_property
    def _has_decimal_point(self) -> bool:
        """Whether a bare 1.234 means just that anywhere in this file."""
        if self.options.decimal:
            return self.options.decimal == "point"
        decimal = self._decimal_in_head
        return decimal == "point" or (self._source.separator == "," and decimal is None)

    def _shown(
        self, text: pl.Series, kind: Kind, shown: Callable[[pl.Series], _Convention | None]
    ) -> _Convention | None:
        """The first convention that a column shows, reading ahead in the file if need be."""
        key = text.name, kind
        if key not in self._conventions:
            later = (b[text.name].cast(pl.String).str.strip_chars() for b in self._data_rows())
            evidence = map(shown, chain([text.head(_GLANCE), text], later))
            self._conventions[key] = next((each for each in evidence if each is not None), None)
        return self._conventions[key]

    def _odd_cell_error(self, cells: pl.DataFrame, name: str, kind: Kind) -> ValueError:
        """It covers all the column's odd cells, so that its advice need be followed only once."""
        found = []
        for batch in chain([cells], self._data_rows()):
            text, values = self._parse(batch[name].cast(pl.String), kind, batch[ROW])
            odd = pl.DataFrame({"row": batch[ROW], "cell": text})
            found.append(odd.filter(values.is_null() & text.is_not_null()))
        rows, texts = pl.concat(found).unique("row").sort("row")
        marks, advice = texts.unique(maintain_order=True).to_list(), ["correct that"]
        if len(marks) <= _MOST_MARKS and max(map(len, marks)) <= 40:
            flags = " ".join(f"--missing {shlex.quote(mark)}" for mark in marks)
            advice.append(f"read {'them as gaps' if marks[1:] else 'it as a gap'} with {flags}")
        if rows.len() < cells.height / 2 and (ranges := as_ranges(rows)):
            advice.append(
                f"drop the {'rows' if rows.len() > 1 else 'row'} with --skip-rows {ranges}"
            )
        if name not in self.required:
            advice.append("fit with the column as --categorical or --ignore")
        cell = texts[0] if len(texts[0]) <= 40 else texts[0][:40] + "…"
        others = f", nor are {rows.len() - 1:,} more" if rows.len() > 1 else ""
        return ValueError(
            f"{self.where(rows[0])}, column {name!r}: {cell!r} is not a {kind}{others}; "
            + ", or ".join(advice)
        )


def _typed(values: pl.Series, kind: Kind) -> pl.Series | None:
    """A column that already has a type, as `kind`; None if it must go through text."""
    dtype = values.dtype
    if kind == "number" and dtype == pl.Float64 and math.isfinite(values.sum()):
        return values
    if dtype == pl.Null:
        return values.cast(DTYPES[kind])
    if kind == "number" and dtype == pl.Boolean:
        return values
    if kind in ("number", "time") and dtype in (pl.Duration, pl.Time):
        values = values.cast(DTYPES["time"])
        return values if kind == "time" else values.to_physical() / 1e6
    if kind in ("number", "time") and dtype.is_numeric():
        values = values.cast(pl.Float64).fill_nan(None)
        return None if values.is_infinite().any() else values
    if kind == "date" and dtype in (pl.Date, pl.Datetime):
        zone = getattr(dtype, "time_zone", None) and "UTC"
        return values.dt.epoch("us").cast(pl.Datetime("us", zone))
    return None


def _without_empty_rows(batch: pl.DataFrame) -> pl.DataFrame:
    empty = pl.repeat(True, batch.height, eager=True)
    for column in batch.drop(ROW):
        is_text = column.dtype == pl.String
        empty &= (column.str.strip_chars() == "").fill_null(True) if is_text else column.is_null()
        if not empty.any():
            return batch
    return batch.filter(~empty)
