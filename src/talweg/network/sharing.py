"""Several networks that share their hidden matrices, as one vector of parameters.

Each has its own factor for each input, its own biases and its own output layer.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.network.architecture import Architecture
from talweg.network.kernels.sharing import FACTOR_SCALE
from talweg.network.objective import NetworkObjective
from talweg.network.start import starting_weights
from talweg.optimize.minibatch.soap import LONGEST_SIDE
from talweg.optimize.objective import Vector


class Sharing:
    """`pieces` is the layout that `kernels.sharing` describes."""

    def __init__(self, net: Architecture, copies: int) -> None:
        self.net, self.copies = net, copies
        *hidden, last = net.shapes
        own = net.sizes[0] + sum(net.hidden) + last[0] * last[1]
        # The networks' own parameters form one row, too long for SOAP to rotate.
        self.block_shapes = [(1, max(copies * own, LONGEST_SIDE + 1))]
        pieces, plain, shared_at, own_at = [], 0, self.block_shapes[0][1], copies * net.sizes[0]
        for rows, units in hidden:
            area = (rows - 1) * units
            pieces += [(plain, shared_at, area, 0), (plain + area, own_at, units, units)]
            plain, shared_at, own_at = (
                plain + rows * units,
                shared_at + area,
                own_at + copies * units,
            )
            self.block_shapes.append((rows - 1, units))
        pieces.append((plain, own_at, last[0] * last[1], last[0] * last[1]))
        self.pieces, self.size = np.array(pieces, np.int64), shared_at

    def start(self, rng: np.random.Generator) -> Vector:
        """Random factors of either sign make the networks differ from the first step on."""
        x, n_factors = np.zeros(self.size), self.copies * self.net.sizes[0]
        x[:n_factors] = rng.standard_normal(n_factors) / FACTOR_SCALE
        for k in range(self.copies):
            weights = starting_weights(self.net, rng)
            for plain, at, length, step in self.pieces:
                x[at + k * step :][:length] = weights[plain : plain + length]
        return x

    def unfold(self, x: NDArray[Any], k: int) -> tuple[Architecture, NDArray[Any]]:
        """Network k. Its factors go into its features, so its matrices stay the shared ones."""
        net, features = self.net, self.net.features.copy()
        features[:, -1] *= FACTOR_SCALE * x[k * len(features) :][: len(features)]
        weights = np.concatenate(
            [x[at + k * step :][:length] for _, at, length, step in self.pieces]
        )
        return Architecture(features, net.hidden, net.n_outputs, net.activation), weights


class SharedObjective(NetworkObjective):
    """For mini-batch steps alone. An epoch passes over the rows once for each network."""

    def __init__(self, sharing: Sharing, *arguments: Any) -> None:
        self.sharing, self.copies, self.pieces = sharing, sharing.copies, sharing.pieces
        super().__init__(sharing.net, *arguments)
        self.block_shapes, self.n_terms = sharing.block_shapes, self.copies * self.n_terms

    def value(self, x: Vector) -> float:
        """That of the first network, which stands for all."""
        net, weights = self.sharing.unfold(x, 0)
        first = NetworkObjective(net, self.formulas, self.rows, 0.0, self.dtype, self.n_jobs)
        return first.value(weights)
