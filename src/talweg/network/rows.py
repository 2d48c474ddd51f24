"""How training reaches rows, wherever they are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from talweg.optimize.objective import Indices, Matrix, Vector


class Rows(Protocol):
    """A table in parts. Functions take a part as their first argument, and must pickle."""

    def map(self, function: Callable[..., Any], *args: Any) -> "Rows":
        """New parts, such as subsets of these, that stay where they are."""

    def add_up(self, function: Callable[..., Any], *args: Any) -> Any:
        """The sum of the parts' results, in a fixed order. Tuples add up item by item."""


class LocalRows(NamedTuple):
    """Rows in this process's memory: a single part."""

    part: Any

    def map(self, function: Callable[..., Any], *args: Any) -> "LocalRows":
        return LocalRows(function(self.part, *args))

    def add_up(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(self.part, *args)


def add(first: Any, second: Any) -> Any:
    """The sum of two parts' results."""
    return tuple(map(add, first, second)) if type(first) is tuple else first + second


@dataclass(slots=True)
class Shard:
    """A part as numbers. Only the rows in `index` count, so a subset copies no data."""

    table: Matrix
    targets: Matrix
    row_weights: Vector  # empty if all are 1
    index: Indices
    first_row: int = 0  # the number of this part's row 0 in the whole table
    origins: Indices | None = None  # for rows that were gathered, their numbers in that table

    @property
    def arrays(self) -> tuple[Matrix, Matrix, Vector]:
        return self.table, self.targets, self.row_weights

    def subset(self, chosen: Any) -> "Shard":
        return replace(self, index=self.index[chosen])

    def row_numbers(self) -> Indices:
        """Of the rows that count, in the user's table."""
        return self.index + self.first_row if self.origins is None else self.origins[self.index]

    def chosen(self, array: Any) -> Any:
        """The rows of `array` that count."""
        return array if len(array) == len(self.index) else array[self.index]

    def weights(self) -> Vector:
        return self.chosen(self.row_weights) if len(self.row_weights) else np.ones(len(self.index))

    def size(self) -> tuple[int, float]:
        """The number of rows and their total weight."""
        count = len(self.index)
        return count, float(self.weights().sum()) if len(self.row_weights) else float(count)
