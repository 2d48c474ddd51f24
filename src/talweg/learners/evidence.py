"""Weight decay from the evidence (MacKay 1992), with one decay for each input column."""

import numpy as np

from talweg.network.architecture import Architecture
from talweg.network.kernels.losses import Formula
from talweg.network.objective import NetworkObjective
from talweg.network.rows import Shard
from talweg.optimize.objective import Indices, Vector

FIRST_DECAY = 1e-2
# One estimate changes by this factor at most: far from a minimum it is a rough guide.
LARGEST_CHANGE = 10.0


class Evidence:
    """Re-estimates an objective's decays from the number of weights that the data determine."""

    def __init__(self, objective: NetworkObjective) -> None:
        self.objective = objective
        self.groups = _groups(objective.architecture)
        self.decays = np.full(self.groups.max() + 1, FIRST_DECAY)
        self.effective_weights, self.n_gaps = 0.0, objective.rows.add_up(_count_gaps)
        self.score = np.inf  # an estimate of the loss on new rows
        objective.set_alpha(self.decays[self.groups])

    def update(self, x: Vector) -> float:
        """Set new decays for the weights `x`, and return the largest relative change."""
        objective, net, alpha = (
            self.objective,
            self.objective.architecture,
            self.decays[self.groups],
        )
        value, _, matrix = objective.gauss_newton(x)
        total = objective.total_weight
        loss = max(value * total - 0.5 * alpha @ x**2, 0.0)
        matrix *= total
        # This lifts the diagonal above the rounding of the sums.
        matrix.flat[:: len(x) + 1] *= 1 + 4 * objective.epsilon
        determined = np.clip(1 - alpha * np.linalg.inv(matrix).diagonal(), 1e-6, 1)
        self.effective_weights = float(determined.sum())
        n_values = objective.n_terms * net.n_outputs - self.n_gaps
        freedom = max(n_values - self.effective_weights, 1.0)
        self.score = loss / total * (n_values / freedom) ** 2
        classify = objective.formulas[0, 0] in (Formula.LOGISTIC, Formula.SOFTMAX)
        noise = total / objective.n_terms if classify else 2 * loss / freedom
        wanted = (
            noise * np.bincount(self.groups, determined) / (np.bincount(self.groups, x**2) + 1e-30)
        )
        change = np.clip(wanted / self.decays, 1 / LARGEST_CHANGE, LARGEST_CHANGE)
        decays = np.clip(self.decays * change, 1e-14 * total, 1e2 * total)
        change, self.decays = np.abs(decays / self.decays - 1).max(), decays
        objective.set_alpha(decays[self.groups])
        return float(change)


def _count_gaps(shard: Shard) -> int:
    return int(np.isnan(shard.chosen(shard.targets)).sum())


def _groups(net: Architecture) -> Indices:
    """Weights are grouped by column in the first layer and then by layer; biases by layer."""
    groups = np.zeros(net.n_weights, np.int64)
    layers = net.layers(groups)
    for depth, layer in enumerate(layers):
        layer[:-1], layer[-1] = -2 * depth - 1, -2 * depth - 2
    layers[0][:-1] = net.features[:, :1]
    return np.unique(groups, return_inverse=True)[1]
