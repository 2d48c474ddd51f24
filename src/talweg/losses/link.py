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
Kind = Literal["numbers", "two_classes", "classes"]
_KERNEL_KINDS = {"two_classes": outputs.TWO_CLASSES, "classes": outputs.CLASSES}


@dataclass(frozen=True)
class Link:
    """A number is `offset + factor × output`, and the exponential of that where `logs` is set.

    The probabilities of classes are the softmax of the outputs, or of (0, output) for two classes.
    """

    kind: Kind
    offset: Vector
    factor: Vector
    logs: NDArray[np.bool_]

    @classmethod
    def unscaled(cls, kind: Kind, n_outputs: int) -> "Link":
        return cls(kind, np.zeros(n_outputs), np.ones(n_outputs), np.zeros(n_outputs, bool))

    @property
    def n_outputs(self) -> int:
        return len(self.offset)

    @cached_property
    def width(self) -> int:
        """The number of predictions for a row."""
        return 2 if self.kind == "two_classes" else self.n_outputs

    @cached_property
    def for_kernel(self) -> tuple[int, Matrix]:
        return _KERNEL_KINDS.get(self.kind, outputs.NUMBERS), np.array([self.offset, self.factor])

    @cached_property
    def has_logs(self) -> bool:
        return bool(self.logs.any())

    def finish(self, values: Matrix) -> Matrix:
        """Turn what the kernel wrote into predictions, in place."""
        if self.has_logs:
            np.exp(np.minimum(values, LARGEST_LOG), out=values, where=self.logs)
        return values

    def chain(self, predicted: Matrix, slopes: NDArray[Any]) -> NDArray[Any]:
        """The predictions' derivatives from the outputs', both as [row, output, column]."""
        each = predicted[:, :, None]
        if self.kind == "two_classes":
            return each * each[:, ::-1] * slopes * [[-1], [1]]
        if self.kind == "classes":
            return each * (slopes - (each * slopes).sum(1, keepdims=True))
        return slopes * self.factor[:, None] * np.where(self.logs[:, None], each, 1)

    def scale_targets(self, shard: Shard) -> Shard:
        """The rows with their targets in the units of the outputs."""
        if self.kind != "numbers":
            return shard
        targets = with_logs(shard.targets, self.logs) - self.offset
        return replace(shard, targets=targets / np.where(self.factor, self.factor, 1))


def with_logs(targets: Matrix, logs: NDArray[np.bool_]) -> Matrix:
    if not logs.any():
        return targets
    return np.where(logs, np.log(np.maximum(targets, np.finfo(float).tiny)), targets)
