"""Statistics of columns that add up over the parts of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg.compiled.jit import kernel
from talweg.optimize.objective import Indices, Matrix, Vector


@dataclass(frozen=True)
class Moments:
    """Of each column's values, gaps left out."""

    count: Vector
    mean: Vector
    squares: Vector  # of the deviations from the mean, summed
    low: Vector
    high: Vector

    @classmethod
    def of(cls, matrix: Matrix, index: Indices) -> "Moments":
        result = np.zeros((5, matrix.shape[1]))
        _measure[None](matrix, index, result)
        return cls(*result)

    def __add__(self, other: "Moments") -> "Moments":
        count, shift = self.count + other.count, other.mean - self.mean
        share = other.count / np.maximum(count, 1)
        return Moments(
            count,
            self.mean + shift * share,
            self.squares + other.squares + self.count * share * shift * shift,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    @property
    def std(self) -> Vector:
        """1 for a constant column, so that it can divide."""
        std = np.sqrt(self.squares / np.maximum(self.count, 1))
        return np.where((self.low < self.high) & (std > 0), std, 1.0)


@kernel(writes=("result",))
def _measure(matrix: Any, index: Any, result: Any) -> None:
    count, mean, squares, low, high = result[0], result[1], result[2], result[3], result[4]
    for j in range(len(low)):
        low[j], high[j] = np.inf, -np.inf
    for row in index:
        for j in range(len(low)):
            x = matrix[row, j]
            if x == x:
                count[j] += 1
                mean[j] += x
                low[j], high[j] = min(low[j], x), max(high[j], x)
    for j in range(len(low)):
        mean[j] = low[j] if low[j] == high[j] else mean[j] / max(count[j], 1.0)
    for row in index:
        for j in range(len(low)):
            deviation = matrix[row, j] - mean[j]
            if deviation == deviation:
                squares[j] += deviation * deviation
