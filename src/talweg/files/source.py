"""What every file format offers."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple, Protocol

import polars as pl

ROW = " row"  # a batch's row numbers in the file; no name read from a file starts with a space
BATCH_CELLS = 1_000_000
_MOST_RANGES = 12


class Floats(NamedTuple):
    """Columns that begin with plain numbers, each with the word that it has for a gap."""

    gap_words: Mapping[str, str] = {}
    has_decimal_comma: bool = False


NO_FLOATS = Floats()


class Source(Protocol):
    names: list[str]
    has_header: bool
    notes: list[str]
    row_word: str  # "line" or "row", for messages

    @property
    def separator(self) -> str | None: ...

    def batches(self, floats: Floats = NO_FLOATS) -> Iterator[pl.DataFrame]:
        """The rows below the header, with their ROW, as text unless the format has types.

        The `floats` may come as numbers, in batches where they hold nothing else.
        """


def as_ranges(rows: Iterable[int]) -> str | None:
    """Ascending row numbers as --skip-rows takes them, or None if that would be too long."""
    ranges = []
    for _, run in groupby(enumerate(rows), lambda pair: pair[1] - pair[0]):
        first, *rest = (row for _, row in run)
        ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
        if len(ranges) > _MOST_RANGES:
            return None
    return ",".join(ranges)
