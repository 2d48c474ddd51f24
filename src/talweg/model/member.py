"""One trained network, from raw columns to the target's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.losses.link import Link
from talweg.model.derived import Derived
from talweg.network.architecture import Architecture
from talweg.network.kernels import outputs
from talweg.optimize.objective import Matrix


@dataclass(frozen=True)
class Member:
    """A member is one trained network of a model, which gives it the weight `share`."""

    architecture: Architecture
    weights: NDArray[Any]
    link: Link
    share: float = 1.0
    derived: Derived | None = None  # extra columns that its features read

    def predict(self, table: Matrix, out: Matrix | None = None) -> Matrix:
        """Raises OverflowError if a column that it reads is infinite."""
        return self.predict_extended(self.extend(table), out)

    @property
    def recalls_targets(self) -> bool:
        """Whether it reads statistics of its rows' targets, so must not train on them again."""
        return self.derived is not None and bool(self.derived.lookups)

    def extend(self, table: Matrix) -> Matrix:
        return table if self.derived is None else self.derived.extend(table)

    def predict_extended(self, table: Matrix, out: Matrix | None = None) -> Matrix:
        net, weights = self.architecture, self.weights
        if out is None:
            out = np.empty((len(table), self.link.width))
        features, row_step = net.features, table.shape[1]
        if not table.flags.c_contiguous:  # data frames hold columns, and are read as they lie
            features, row_step = features.copy(), 1
            features[:, 0] *= len(table)
            table = np.ascontiguousarray(table.T)
        scratch = np.empty(net.scratch_size, weights.dtype)
        if not outputs.predict[weights.dtype](
            weights, net.plan, features, *self.link.for_kernel, table, row_step, scratch, out
        ):
            raise OverflowError
        return self.link.finish(out)

    def input_gradient(self, table: Matrix) -> NDArray[np.float64]:
        """The derivative of `predict`, as [row, output, column]."""
        net, weights, extended = (
            self.architecture,
            self.weights,
            np.ascontiguousarray(self.extend(table)),
        )
        raw = np.zeros((len(table), net.n_outputs, extended.shape[1]))
        scratch = np.empty(net.scratch_size, weights.dtype)
        outputs.add_input_gradients[weights.dtype](
            weights, net.plan, net.features, extended, scratch, raw
        )
        raw = raw if self.derived is None else self.derived.chain(table, raw)
        return self.link.chain(self.predict_extended(extended), raw)
