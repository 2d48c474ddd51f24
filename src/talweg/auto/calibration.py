"""Fitting error bars to held-out errors."""

from dataclasses import replace
from typing import Any

import numpy as np

from talweg.losses.link import Link
from talweg.losses.loss import Scored
from talweg.model.member import Member
from talweg.model.spread import Spread
from talweg.network.architecture import Architecture
from talweg.network.features import FIELDS
from talweg.optimize.objective import Matrix, Vector

MOST_LEVELS = 200
FACTORS = 2 ** np.arange(-4, 2.1, 0.25)
TINY = 1e-300


def mean_square(held_out: Scored) -> Vector:
    errors, weights = held_out.predicted - held_out.rows.targets, held_out.rows.weights()
    return np.maximum(weights @ errors**2 / weights.sum(), TINY)


def log_link(variance: Vector, factor: float) -> Link:
    ones = np.ones_like(variance)
    return Link("numbers", np.log(variance), factor * ones, ones > 0)


def constant_spread(held_out: Scored, dtype: Any, disagreement: Matrix | float = 0.0) -> Spread:
    """Error bars for noise of one size."""
    variance = mean_square(held_out)
    net = Architecture(np.empty((0, FIELDS)), (), len(variance), "identity")
    noise = Member(net, np.zeros(net.n_weights, dtype), log_link(variance, 1.0))
    return calibrate(noise, held_out, variance, disagreement)


def calibrate(
    noise: Member, held_out: Scored, variance: Matrix, disagreement: Matrix | float
) -> Spread:
    """Scale `noise`, which gave `variance` for these rows, to make their errors most likely."""
    errors, weights = held_out.predicted - held_out.rows.targets, held_out.rows.weights()
    totals = (factor * variance + disagreement for factor in FACTORS)
    factor = FACTORS[np.argmin([weights @ (np.log(t) + errors**2 / t) for t in totals], axis=0)]
    link = replace(noise.link, offset=noise.link.offset + np.log(factor))
    curve = _coverage_curve(errors / np.sqrt(factor * variance + disagreement))
    return Spread(replace(noise, link=link), *curve)


def narrow(spread: Spread, held_out: Scored, disagreement: Matrix, share: float) -> Spread:
    """Allow for a committee averaging away more scatter than the few networks a held-out row met.

    That shows on small tables, so it counts by the `share` of all rows that were held out.
    """
    variance = spread.std(held_out.rows.table, held_out.predicted, disagreement) ** 2
    remaining = 1 - share / 2 * np.mean(disagreement / variance, axis=0)
    return replace(spread, scores=spread.scores * np.sqrt(remaining))


def _coverage_curve(scores: Matrix) -> tuple[Vector, Matrix]:
    """A new row's score falls below the i-th of n with chance i / (n + 1)."""
    count = len(scores)
    ranked = np.sort(np.abs(np.vstack([np.zeros_like(scores[0]), scores])), axis=0)
    ranks = np.arange(count + 1)
    if count > MOST_LEVELS:  # dense near the top, where the curve is steep
        ranks = np.unique(count + 1 - np.geomspace(1, count + 1, MOST_LEVELS).round().astype(int))
    return ranks / (count + 1), ranked[ranks]
