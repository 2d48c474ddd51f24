"""From a network's outputs to predictions, and from targets to what the outputs should be."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from talweg.network.kernels import outputs
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix, Vector

LARGEST_LOG = 700.0  # its exponential is finite
Kind = Literal["numbers", "two_classes", "classes", "labels"]
Mask = NDArray[np.bool_]
_KERNEL_KINDS = {"two_classes": outputs.TWO_CLASSES, "classes": outputs.CLASSES}


@dataclass(frozen=True)
class Link:
    """A number is `offset + factor × output`, held between `low` and `high`.

    Where `logs` is set, the prediction is the exponential of that, and a label's probability is its
    logistic. Classes get the softmax of the outputs, or of (0, output) if there are two.
    """

    kind: Kind
    offset: Vector
    factor: Vector
    low: Vector
    high: Vector
    logs: Mask

    @classmethod
    def numbers(
        cls, offset: Any, factor: Any = 1.0, logs: Any = False, low: Any = -np.inf
    ) -> "Link":
        ones = np.ones(len(offset))
        high = np.where(logs, LARGEST_LOG, np.inf * ones)
        return cls(
            "numbers", offset * ones, factor * ones, low * ones, high, (logs * ones).astype(bool)
        )

    @classmethod
    def unscaled(cls, kind: Kind, n_outputs: int) -> "Link":
        return replace(cls.numbers(np.zeros(n_outputs)), kind=kind)

    @property
    def n_outputs(self) -> int:
        return len(self.offset)

    @cached_property
    def width(self) -> int:
        """The number of predictions for a row."""
        return 2 if self.kind == "two_classes" else self.n_outputs

    @cached_property
    def for_kernel(self) -> tuple[int, Matrix]:
        scaling = np.array([self.offset, self.factor, self.low, self.high])
        return _KERNEL_KINDS.get(self.kind, outputs.NUMBERS), scaling

    @cached_property
    def has_logs(self) -> bool:
        return bool(self.logs.any())

    @property
    def floor(self) -> Vector:
        """The lowest prediction for each target."""
        return self.finish(self.low[None].copy())[0]

    def finish(self, values: Matrix) -> Matrix:
        """Turn what the kernel wrote into predictions, in place."""
        if self.has_logs:
            np.exp(values, out=values, where=self.logs)
        elif self.kind == "labels":
            np.exp(-np.logaddexp(0, -values), out=values)
        return values

    def chain(self, predicted: Matrix, slopes: NDArray[Any]) -> NDArray[Any]:
        """The predictions' derivatives from the outputs', both as [row, output, column]."""
        each = predicted[:, :, None]
        if self.kind == "two_classes":
            return each * each[:, ::-1] * slopes * [[-1], [1]]
        if self.kind == "classes":
            return each * (slopes - (each * slopes).sum(1, keepdims=True))
        if self.kind == "labels":
            return each * (1 - each) * slopes
        low, high = self.finish(np.array([self.low, self.high]))
        is_free = (low < predicted) & (predicted < high)
        return slopes * (is_free * self.factor * np.where(self.logs, predicted, 1))[:, :, None]

    def scale_targets(self, shard: Shard) -> Shard:
        """The rows with their targets in the units of the outputs."""
        if self.kind != "numbers":
            return shard
        targets = with_logs(shard.targets, self.logs) - self.offset
        return replace(shard, targets=targets / np.where(self.factor, self.factor, 1))


def with_logs(targets: Matrix, logs: Mask) -> Matrix:
    """Zero becomes a finite logarithm, which only Poisson's formula is given."""
    if not logs.any():
        return targets
    return np.where(logs, np.log(np.maximum(targets, np.finfo(float).tiny)), targets)
