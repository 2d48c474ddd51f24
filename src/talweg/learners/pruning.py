"""Optimal Brain Surgeon (Hassibi and Stork 1993), for whole units and inputs.

Single weights would leave the matrices as large as they were. The curvature of a layer's outgoing
weights is taken to be the product of two factors: the covariance of its units, and that of the
outputs' slopes. The surgeon's repair then is a regression of the removed unit on the others.
"""

from itertools import pairwise

import numpy as np

from talweg.losses.link import Link
from talweg.model.member import Member
from talweg.network.architecture import Architecture
from talweg.network.features import FIELDS, Feature, Shape
from talweg.optimize.objective import Indices, Matrix, Vector

RIDGE = 1e-5  # This share of each unit's variance is added, so that a repair takes no huge weights.
MOST_SLOPES = 8  # with more outputs, random mixtures of them stand in


def as_given(n_columns: int) -> Matrix:
    """The features of a network that reads each column as it is."""
    features = [Feature(column, Shape.LINEAR) for column in range(n_columns)]
    return np.array(features, float).reshape(-1, FIELDS)


def prune(
    net: Architecture, weights: Vector, table: Matrix, most_weights: float
) -> tuple[Architecture, Vector, Indices]:
    """A network of at most so many weights, its weights, and the columns that it still reads.

    Both networks read their columns as given. Each layer keeps at least one unit.
    """
    matrices = [layer.astype(float) for layer in net.layers(weights)]
    layers, values = list[_Layer](), table
    for depth in range(len(matrices)):
        layers.append(_Layer(values, _slopes(matrices[depth:], net.activation, values)))
        if depth < len(net.hidden):
            passed_on = np.eye(net.sizes[depth + 1] + 1, net.sizes[depth + 1])
            values = _member([matrices[depth], passed_on], net.activation).predict(values)
    sizes = list(net.sizes)
    while sum((m + 1) * n for m, n in pairwise(sizes)) > most_weights and max(sizes[:-1]) > 1:
        # A unit goes with its outgoing weights, and a hidden one with its incoming weights too.
        prices = [
            layer.harm() / (sizes[depth + 1] + (sizes[depth - 1] + 1) * (depth > 0))
            for depth, layer in enumerate(layers)
        ]
        depth = min((d for d in range(len(layers)) if sizes[d] > 1), key=lambda d: prices[d].min())
        layers[depth].remove(int(prices[depth].argmin()), matrices[depth])
        sizes[depth] -= 1
    kept = [np.flatnonzero(layer.is_kept) for layer in layers] + [np.arange(net.n_outputs)]
    pairs = zip(matrices, pairwise(kept), strict=True)
    smaller = [matrix[np.append(rows, -1)][:, units] for matrix, (rows, units) in pairs]
    pruned = _member(smaller, net.activation)
    return pruned.architecture, pruned.weights, kept[0]


class _Layer:
    """The two factors of the curvature, for a layer of inputs or of hidden units."""

    def __init__(self, values: Matrix, slopes: Matrix) -> None:
        self.mean, self.is_kept = values.mean(axis=0), np.ones(values.shape[1], bool)
        centered = values - self.mean
        covariance = centered.T @ centered / len(values)
        self.inverse = np.linalg.inv(covariance + np.diag(RIDGE * covariance.diagonal() + 1e-10))
        self.effects = slopes.T @ slopes / len(values)

    def harm(self) -> Vector:
        """The rise of the error if a unit goes: its unexplained variance, times its effect."""
        variances = 1 / np.maximum(self.inverse.diagonal(), 1e-30)
        return np.where(self.is_kept, self.effects.diagonal() * variances, np.inf)

    def remove(self, unit: int, outgoing: Matrix) -> None:
        """Hand the unit's outgoing weights to the units that predict it, in place."""
        column = self.inverse[:, unit].copy()
        shares = -column / column[unit]  # The unit's own is -1, which cancels its weights.
        outgoing[-1] -= (shares @ self.mean) * outgoing[unit]
        outgoing[:-1] += np.outer(shares, outgoing[unit])
        self.inverse += np.outer(shares, column)
        self.effects += np.outer(shares, self.effects[unit])
        self.effects += np.outer(self.effects[:, unit], shares)
        self.is_kept[unit] = False


def _slopes(matrices: list[Matrix], activation: str, values: Matrix) -> Matrix:
    """The outputs' derivatives by these values, with a line for each row and output."""
    last = matrices[-1]
    if last.shape[1] > MOST_SLOPES:
        last = last @ np.random.default_rng(0).normal(size=(last.shape[1], MOST_SLOPES))
    slopes = _member([*matrices[:-1], last], activation).input_gradient(values)
    return slopes.reshape(-1, values.shape[1])


def _member(matrices: list[Matrix], activation: str) -> Member:
    *hidden, n_outputs = (matrix.shape[1] for matrix in matrices)
    net = Architecture(as_given(len(matrices[0]) - 1), hidden, n_outputs, activation)
    weights = np.concatenate([matrix.ravel() for matrix in matrices])
    return Member(net, weights, Link.unscaled("numbers", n_outputs))
