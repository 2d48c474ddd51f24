"""The shape of a network and the layout of its weights.

Weights are one flat vector. Each layer is a row-major matrix of (inputs + 1) × outputs in it,
with the biases as its last row.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.network.kernels.activations import ACTIVATIONS
from talweg.network.kernels.block import scratch_size
from talweg.optimize.objective import Matrix


class Architecture:
    """`features` has a `Feature` in each row. Costs are in multiply-adds for one row."""

    def __init__(
        self,
        features: Matrix,
        hidden: Sequence[int],
        n_outputs: int,
        activation: str,
    ) -> None:
        self.features = features
        self.hidden = tuple(hidden)
        self.n_outputs = n_outputs
        self.activation = activation
        self.sizes = (len(features), *hidden, n_outputs)
        self.shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(self.sizes)]
        self.n_weights = sum(rows * columns for rows, columns in self.shapes)
        self.row_cost = self.n_weights + 20 * sum(self.sizes)  # This is the cost of a forward pass.
        self.gradient_cost = 3 * self.row_cost
        self.gauss_newton_cost = self.gradient_cost + n_outputs * self.n_weights**2 // 2
        self.scratch_size = scratch_size(self.sizes)
        # The kernels read the activation and the sizes from this one array.
        self.plan = np.array([ACTIVATIONS.index(activation), *self.sizes], np.int64)

    def layers(self, weights: NDArray[Any]) -> list[NDArray[Any]]:
        """Views of `weights`, one matrix for each layer."""
        views, start = [], 0
        for rows, columns in self.shapes:
            views.append(weights[start : start + rows * columns].reshape(rows, columns))
            start += rows * columns
        return views

    def without_biases(self) -> NDArray[np.float64]:
        """1 for every weight and 0 for every bias."""
        mask = np.ones(self.n_weights)
        for layer in self.layers(mask):
            layer[-1] = 0
        return mask
