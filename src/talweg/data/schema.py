"""What a model knows of its table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.cells import Table
from talweg.data.columns import Column, to_matrix


@dataclass(frozen=True)
class Schema:
    """The columns, the targets' names, and a classifier's labels."""

    columns: list[Column]
    named: bool  # whether data frames are matched by column name
    targets: list[str]
    classes: NDArray[Any] | None = None

    def matrix(self, X: Any) -> NDArray[Any]:
        """An array or a data frame as numbers, in the order of `columns`."""
        if type(X) is np.ndarray and X.dtype.kind == "f" and X.shape[1:] == self._numeric_shape:
            return X  # looking at each column would take longer than predicting a row
        return to_matrix(Table(X), self.columns, self.named)

    def outside_range(self, matrix: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether each cell lies beyond its column's training range, or is an unknown level."""
        low, high, used = np.array([(c.low, c.high, c.used) for c in self.columns]).T
        return ((matrix < low) | (matrix > high)) & (used > 0)

    @cached_property
    def n_outputs(self) -> int:
        """The number of targets, or of classes."""
        return len(self.targets if self.classes is None else self.classes)

    @cached_property
    def _numeric_shape(self) -> tuple[int] | None:
        """The shape of a row, unless its cells must be looked up among levels."""
        return None if any(column.levels for column in self.columns) else (len(self.columns),)
