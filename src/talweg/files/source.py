"""What every file format offers."""

from collections.abc import Collection, Iterator
from typing import Protocol

import polars as pl

ROW = " row"  # a batch's row numbers in the file; no name read from a file starts with a space
BATCH_CELLS = 1_000_000


class Source(Protocol):
    names: list[str]
    has_header: bool
    notes: list[str]
    row_word: str  # "line" or "row", for messages

    @property
    def separator(self) -> str | None: ...

    def batches(self, numbers: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """The rows below the header, with their ROW, as text unless the format has types.

        Columns in `numbers` may come as floats, in batches where they hold plain numbers only.
        """
