"""Frames of a few rows, for which matching and converting column by column would take longest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.cells import read_cells
from talweg.data.columns import Column, find_columns, reading
from talweg.data.table import plain_numbers

MOST_CELLS = 2000


def is_small_frame(X: Any) -> bool:
    library = type(X).__module__.partition(".")[0]
    if library not in ("pandas", "polars") or type(X).__name__ != "DataFrame":
        return False
    n_rows, width = X.shape
    return 0 < n_rows * width <= max(MOST_CELLS, width)


class SmallFrames:
    """Reads a whole frame in one call, and remembers where the last frame had each column."""

    def __init__(self, columns: Sequence[Column], named: bool) -> None:
        self.columns, self.named = columns, named
        self.numeric = [k for k, c in enumerate(columns) if c.used and c.kind == "number"]
        self.others = {k: c.codes() for k, c in enumerate(columns) if c.used and c.kind != "number"}
        self._last: tuple[list[Any], NDArray[np.intp]] = [], np.empty(0, np.intp)

    def matrix(self, X: Any) -> NDArray[Any] | None:
        """None if some number is not a plain one, and needs a closer look."""
        is_pandas = hasattr(X, "iloc")
        labels = X.columns.tolist() if is_pandas else X.columns
        known, positions = self._last
        if labels != known:
            if len(set(labels)) < len(labels):
                return None
            positions = np.array(find_columns(labels, len(labels), self.columns, self.named))
            self._last = labels, positions
        if not self.others:
            numbers = X.to_numpy() if is_pandas else plain_numbers(X)
            if numbers is not None and numbers.dtype.kind in "fiu":
                return numbers[:, positions]
        cells = X.to_numpy(object) if is_pandas else np.empty(X.shape, object)
        matrix = np.full((len(cells), len(self.columns)), np.nan)
        try:
            if not is_pandas:
                cells[:] = X.rows()
            matrix[:, self.numeric] = cells[:, positions[self.numeric]]
        except (TypeError, ValueError):
            return None
        for k, codes in self.others.items():
            column = self.columns[k]
            with reading(column.name):
                read = read_cells(cells[:, positions[k]], column.kind == "text")
                matrix[:, k] = column.numbers(read, codes)
        return matrix
