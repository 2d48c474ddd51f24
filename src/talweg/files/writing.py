"""CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

_FORMULA = r"^\s*[=+\-@].|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[+-][\d.,]+(?:[eE][+-]?\d+)?\s*$"


def write_csv(batches: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """Write UTF-8 with commas and decimal points, one batch at a time."""
    for i, batch in enumerate(batches):
        text = pl.col(pl.String, pl.Categorical, pl.Enum)
        batch = batch.with_columns(_inert(text.cast(pl.String)))
        batch.columns = pl.DataFrame({"name": batch.columns}).select(_inert(text))["name"].to_list()
        stream.write(batch.write_csv(include_header=i == 0).encode())


def _inert(text: pl.Expr) -> pl.Expr:
    """An apostrophe before whatever a spreadsheet would run. Labels such as -1 stay as they are."""
    runs = text.str.contains(f"(?s){_FORMULA}") & ~text.str.contains(_SIGNED_NUMBER)
    return pl.when(runs).then("'" + text).otherwise(text).name.keep()
