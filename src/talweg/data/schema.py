"""What a model knows of its table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.cells import level_name
from talweg.data.columns import UNSEEN, Column
from talweg.data.small_frames import SmallFrames, is_small_frame
from talweg.data.survey import level_mark
from talweg.data.table import Table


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
        if is_small_frame(X) and (matrix := self._small_frames.matrix(X)) is not None:
            return matrix
        return Table(X).matrix(self.columns, self.named)

    def in_target_order(self, y: NDArray[Any], names: list[str]) -> NDArray[Any]:
        """Several targets are matched by name, unless none of the names is the model's."""
        if len(names) < 2 or names == self.targets or set(names).isdisjoint(self.targets):
            return y
        if missing := [name for name in self.targets if name not in names]:
            raise ValueError(f"y lacks the target {', '.join(map(repr, missing))}.")
        return np.ascontiguousarray(y[:, [names.index(name) for name in self.targets]])

    def outside_range(self, matrix: NDArray[Any], X: Any = None) -> NDArray[np.bool_]:
        """Whether each cell lies beyond its column's training range, or is an unknown level.

        The matrix alone cannot tell a new level from a rare one that training had; `X` can.
        """
        low, high, used = np.array([(c.low, c.high, c.used) for c in self.columns]).T
        outside = ((matrix < low) | (matrix > high)) & used.astype(bool)
        for k, column in enumerate(self.columns if X is not None else ()):
            if column.rare and column.used and len(rows := np.flatnonzero(matrix[:, k] == UNSEEN)):
                table, rare = Table(X), set(column.rare.split())
                cells = table.cells(table.positions(self.columns, self.named)[k], as_levels=True)
                is_new = np.array([level_mark(level_name(v)) not in rare for v in cells.levels])
                outside[rows, k] = is_new[cells.values[rows].astype(np.intp)]
        return outside

    @cached_property
    def n_outputs(self) -> int:
        """The number of targets or labels, or of classes."""
        return len(self.targets if self.classes is None or self.has_labels else self.classes)

    @property
    def has_labels(self) -> bool:
        """Whether each of several targets is a label. `classes` then say "lacks" and "has"."""
        return self.classes is not None and len(self.targets) > 1

    @cached_property
    def _numeric_shape(self) -> tuple[int] | None:
        """The shape of a row, unless its cells must be looked up among levels."""
        return None if any(column.levels for column in self.columns) else (len(self.columns),)

    @cached_property
    def _small_frames(self) -> SmallFrames:
        return SmallFrames(self.columns, self.named)
