"""One trained network, from raw columns to the target's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.network.architecture import Architecture
from talweg.network.kernels import outputs
from talweg.optimize.objective import Matrix

LARGEST_LOG = 700.0  # exp stays finite


@dataclass(frozen=True)
class Member:
    """A regressor gives `scaling[0] + scaling[1] × output`, and the exp of that if `log`.

    A classifier gives the softmax of its outputs, or of (0, output) for two classes.
    `share` is its weight in a committee.
    """

    architecture: Architecture
    weights: NDArray[Any]
    scaling: Matrix
    log: bool = False
    share: float = 1.0

    def predict(self, table: Matrix, out: Matrix | None = None) -> Matrix:
        """Raises OverflowError if a column that it reads is infinite."""
        net, weights = self.architecture, self.weights
        if out is None:
            out = np.empty((len(table), 2 if net.loss == "logistic" else net.n_outputs))
        features, row_step = net.features, table.shape[1]
        if not table.flags.c_contiguous:  # data frames hold columns, and are read as they lie
            features, row_step = features.copy(), 1
            features[:, 0] *= len(table)
            table = np.ascontiguousarray(table.T)
        scratch = np.empty(net.scratch_size, weights.dtype)
        if not outputs.predict[weights.dtype](
            weights, net.plan, features, self.scaling, table, row_step, scratch, out
        ):
            raise OverflowError
        return np.exp(np.minimum(out, LARGEST_LOG, out=out), out=out) if self.log else out

    def input_gradient(self, table: Matrix) -> NDArray[np.float64]:
        """The derivative of `predict`, as [row, output, column]."""
        net, weights, predicted = self.architecture, self.weights, self.predict(table)[:, :, None]
        raw = np.zeros((len(table), net.n_outputs, table.shape[1]))
        scratch = np.empty(net.scratch_size, weights.dtype)
        outputs.add_input_gradients[weights.dtype](
            weights, net.plan, net.features, np.ascontiguousarray(table), scratch, raw
        )
        if net.loss == "logistic":
            return predicted * predicted[:, ::-1] * raw * [[-1], [1]]
        if net.loss == "softmax":
            return predicted * (raw - (predicted * raw).sum(1, keepdims=True))
        return raw * self.scaling[1][:, None] * (predicted if self.log else 1)
