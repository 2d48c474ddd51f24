"""Tables as CSV, Parquet or a workbook. No spreadsheet will run any text in them."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, BinaryIO

import polars as pl

_FORMULA = r"^\s*[=+\-@].|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[+-][\d.,]+(?:[eE][+-]?\d+)?\s*$"
_EXACT_DIGITS = 15  # A spreadsheet keeps so many digits of a number.


def write_csv(
    batches: Iterable[pl.DataFrame], stream: BinaryIO, has_header: bool = True, **style: Any
) -> None:
    """Write UTF-8 one batch at a time, with commas and decimal points unless `style` says else."""
    for i, batch in enumerate(batches):
        text = pl.col(pl.String, pl.Categorical, pl.Enum)
        batch = batch.with_columns(_inert(text.cast(pl.String)))
        batch.columns = pl.DataFrame({"name": batch.columns}).select(_inert(text))["name"].to_list()
        stream.write(batch.write_csv(include_header=has_header and i == 0, **style).encode())


def _inert(text: pl.Expr) -> pl.Expr:
    """An apostrophe before whatever a spreadsheet would run. Labels such as -1 stay as they are."""
    runs = text.str.contains(f"(?s){_FORMULA}") & ~text.str.contains(_SIGNED_NUMBER)
    return pl.when(runs).then("'" + text).otherwise(text).name.keep()


def write_parquet(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    pl.concat(batches, how="vertical_relaxed").write_parquet(stream)


def write_workbook(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """One sheet. Text is never taken for a formula or a link, and a code such as 007 stays text."""
    import xlsxwriter

    settings = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    settings_for_dates = {"default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(stream, settings | settings_for_dates) as book:
        sheet, n_rows = book.add_worksheet("Predictions"), 0
        sheet.add_write_handler(str, type(sheet).write_string)
        sheet.freeze_panes(1, 0)
        for batch in batches:
            rows = pl.DataFrame(map(_as_numbers_if_plain, batch)).iter_rows()
            for row in chain([batch.columns] * (n_rows == 0), rows):
                if sheet.write_row(n_rows, 0, row):
                    raise ValueError(
                        "a sheet holds 1,048,576 rows, 16,384 columns and 32,767 characters in a "
                        "cell; write .csv or .parquet instead"
                    )
                n_rows += 1


def _as_numbers_if_plain(column: pl.Series) -> pl.Series:
    """Columns copied from a text file are text, even if they hold nothing but numbers."""
    if column.dtype != pl.String or (column.str.len_bytes() > _EXACT_DIGITS).any():
        return column
    is_plain = column.str.contains(r"^-?(?:0|[1-9]\d*)(?:\.\d+)?$").all()
    return column.cast(pl.Float64) if is_plain else column


WRITERS = {".parquet": write_parquet, ".xlsx": write_workbook}
