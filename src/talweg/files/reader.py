"""A file as typed columns, whole or in batches."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from talweg.files import columnar, totals
from talweg.files.converter import Converter
from talweg.files.delimited import Delimited
from talweg.files.options import ReadOptions
from talweg.files.source import ROW, Source, as_ranges
from talweg.limits import free_memory

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file's name in front of what is found wrong with it."""
    try:
        yield
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise ValueError(f"{path}: {str(error).splitlines()[0]}") from None


def open_file(
    path: Path, expected: Collection[str] = (), options: ReadOptions | None = None
) -> "Reader":
    """The `expected` column names help to find the table's sheet and its header."""
    options = options or ReadOptions()
    return Reader(_source(path, expected, options), options)


def _source(path: Path, expected: Collection[str], options: ReadOptions) -> Source:
    path.stat()
    suffix = path.suffix.lower()
    if columnar.is_parquet(path) or suffix in columnar.FEATHER_SUFFIXES:
        return columnar.Columnar({f: columnar.scan(f, path) for f in columnar.files_in(path)})
    if not path.is_file():
        raise ValueError("a pipe cannot be read twice; save the table to a file")
    if suffix == ".mat":
        from talweg.files.matlab import read_matlab

        notes: list[str] = []
        return columnar.Columnar({path: read_matlab(path, notes).lazy()}, notes)
    if suffix in _WORKBOOKS:
        from talweg.files.workbook import Workbook

        return Workbook(path, expected, options)
    return Delimited(path, expected, options)


class Reader(Converter):
    """`cells` yields a source's rows as the file has them; `convert` gives a column its type."""

    def cells(self, numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Batches of data rows, in which the columns named `numeric` are converted already."""
        sums = totals.RunningSums()
        batches = self._data_rows(self._floats(numeric))
        batch = next(batches, None)
        while batch is not None:
            following = next(batches, None)
            is_last = following is None and self._may_end_in_totals
            if is_last and (labelled := totals.labelled_rows(batch)).any():
                raise self._totals_error(batch[ROW].filter(labelled).to_list())
            converted = {name: self.convert(batch, name, "number") for name in numeric}
            batch = pl.DataFrame(batch.to_dict() | converted)
            if self._may_end_in_totals:
                sums.add(converted)
            if is_last and sums.last_row_is_total():
                raise self._totals_error([batch[ROW][-1]])
            yield batch
            batch = following

    def all_cells(self, names: Collection[str], verbatim: Collection[str] = ()) -> pl.DataFrame:
        """The named columns, whole. Numbers are converted on the way, unless wanted `verbatim`."""
        numeric = [n for n in names if n not in verbatim and self.kind(self.head, n) == "number"]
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

    @property
    def _may_end_in_totals(self) -> bool:
        return not (self.options.keep_last_row or isinstance(self._source, columnar.Columnar))

    def _totals_error(self, rows: list[int]) -> ValueError:
        return ValueError(
            f"{self.where(rows[0])} looks like a totals row; leave it out with "
            f"--skip-rows {as_ranges(rows)}, or keep it with --keep-last-row"
        )
