"""Fitting error bars to held-out errors."""

import numpy as np

from talweg.model.member import Member
from talweg.model.spread import Spread
from talweg.network.architecture import Architecture
from talweg.network.features import FIELDS
from talweg.optimize.objective import Matrix, Vector
from talweg.training.metrics import Scored

MOST_LEVELS = 200


def constant_spread(held_out: Scored, dtype: str) -> Spread:
    """Error bars of one width."""
    errors, weights = held_out.predicted - held_out.rows.targets, held_out.rows.weights()
    variance = np.maximum(weights @ errors**2 / weights.sum(), np.finfo(float).tiny)
    net = Architecture(np.empty((0, FIELDS)), (), len(variance), "identity", "spread")
    scaling = np.array([np.log(variance), np.ones_like(variance)])
    noise = Member(net, np.zeros(net.n_weights, dtype), scaling, log=True)
    return Spread(noise, *_coverage_curve(errors / np.sqrt(variance)))


def _coverage_curve(scores: Matrix) -> tuple[Vector, Matrix]:
    """A new row's score falls below the i-th of n with chance i / (n + 1)."""
    count = len(scores)
    ranked = np.sort(np.abs(np.vstack([np.zeros_like(scores[0]), scores])), axis=0)
    ranks = np.arange(count + 1)
    if count > MOST_LEVELS:  # dense near the top, where the curve is steep
        ranks = np.unique(count + 1 - np.geomspace(1, count + 1, MOST_LEVELS).round().astype(int))
    return ranks / (count + 1), ranked[ranks]
