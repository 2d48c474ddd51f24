"""Columns that a model derives from a row's own, and that its networks read after those."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.network.rows import Shard
from talweg.optimize.objective import Indices, Matrix

KEY_BASE = 2**26  # No column has so many levels, and the square of this is exact as a float.


class Contrast(NamedTuple):
    """a − b for two numeric columns, over |a| + |b| if it is relative. 0 / 0 is a gap."""

    first: int
    second: int
    is_relative: bool

    def of(self, table: Matrix) -> Any:
        a, b = table[:, self.first], table[:, self.second]
        with np.errstate(invalid="ignore"):
            return (a - b) / (np.abs(a) + np.abs(b)) if self.is_relative else a - b

    def slopes(self, table: Matrix) -> tuple[Any, Any]:
        """Its derivatives by a and by b."""
        a, b = table[:, self.first], table[:, self.second]
        value, size = (self.of(table), np.abs(a) + np.abs(b)) if self.is_relative else (0.0, 1.0)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_a, by_b = (1 - value * np.sign(a)) / size, (-1 - value * np.sign(b)) / size
        return np.nan_to_num(by_a), np.nan_to_num(by_b)


class Lookup(NamedTuple):
    """A line of `values` for each of the sorted `keys`. Any other key gives zeros."""

    columns: tuple[int, ...]  # one text column, or a pair
    keys: Indices
    values: NDArray[np.float32]

    def of(self, table: Matrix) -> Any:
        wanted = row_keys(table, self.columns)
        found = np.searchsorted(self.keys[:-1], wanted)
        return self.values[found] * (self.keys[found] == wanted)[:, None]


@dataclass(frozen=True, eq=False)
class Derived:
    """A column for each contrast, and then the columns of each lookup in turn."""

    contrasts: tuple[Contrast, ...] = ()
    lookups: tuple[Lookup, ...] = ()

    @cached_property
    def width(self) -> int:
        return len(self.contrasts) + sum(lookup.values.shape[1] for lookup in self.lookups)

    def extend(self, table: Matrix) -> Matrix:
        parts: list[Any] = [*self.contrasts, *self.lookups]
        return np.column_stack([table, *(part.of(table) for part in parts)])

    def extend_shard(self, shard: Shard) -> Shard:
        return replace(shard, table=np.ascontiguousarray(self.extend(shard.table)))

    def chain(self, table: Matrix, slopes: NDArray[Any]) -> NDArray[Any]:
        """Derivatives by the table's own columns from those by all, as [row, output, column]."""
        for position, contrast in enumerate(self.contrasts, table.shape[1]):
            for column, slope in zip(contrast[:2], contrast.slopes(table), strict=True):
                slopes[:, :, column] += slopes[:, :, position] * slope[:, None]
        return slopes[:, :, : table.shape[1]]


def row_keys(table: Matrix, columns: tuple[int, ...]) -> Indices:
    """A key's digits are 0 for a gap, 1 for an unknown level, and otherwise the code plus 2."""
    keys = np.zeros(len(table), np.int64)
    for column in columns:
        keys = keys * KEY_BASE + np.fmax(table[:, column] + 2, 0).astype(np.int64)
    return keys
