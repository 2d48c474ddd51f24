"""Telling a totals row from data."""

import polars as pl

_TOTAL = "(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal|sum|summe|gesamt|somme|suma|合計|合计)"
_AVERAGE = "mean|average|avg"
_FOOT = 5  # rows
_FEWEST_ROWS = 4  # below this, a row may equal the sum of the others by chance
_ROUNDING = 1e-3


def labelled_rows(cells: pl.DataFrame) -> pl.Series:
    """Which rows are headed "Total" or the like, leaving aside columns where that is a category."""
    # A few rows do not show whether "average" is one of a column's categories.
    words = f"{_TOTAL}|{_AVERAGE}" if cells.height > 4 * _FOOT else _TOTAL
    label = rf"(?i)^\s*(?:{words})\s*:?\s*$"
    found = pl.repeat(False, cells.height, eager=True)
    for column in cells:
        if column.dtype == pl.String and column.tail(_FOOT).str.contains(label).any():
            labelled = column.str.contains(label).fill_null(False)
            above = labelled.head(max(cells.height - _FOOT, 1))
            if not above.any() and column.filter(labelled).is_unique().all():
                found |= labelled
    return found


class RunningSums:
    """Column sums over batches, to see whether the last row adds up the others."""

    def __init__(self) -> None:
        self._rows = 0
        self._sums: dict[str, float] = {}
        self._last: dict[str, float | None] = {}

    def add(self, columns: dict[str, pl.Series]) -> None:
        self._rows += max(map(len, columns.values()), default=0)
        for name, values in columns.items():
            if values.dtype == pl.Float64:
                self._sums[name] = self._sums.get(name, 0.0) + float(values.sum())
                self._last[name] = values[-1]

    def last_row_is_total(self) -> bool:
        if self._rows <= _FEWEST_ROWS:
            return False
        last, sums = {name: value for name, value in self._last.items() if value}, self._sums
        # A 1 that follows a single other 1 is a flag, not a sum.
        totals = [
            value != 1 and abs(sums[name] - 2 * value) <= _ROUNDING * abs(value)
            for name, value in last.items()
        ]
        return sum(totals) > len(totals) / 2
