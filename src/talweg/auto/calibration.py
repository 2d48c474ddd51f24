"""Fitting error bars to held-out errors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from talweg.data.columns import UNSEEN
from talweg.data.examples import Examples
from talweg.losses.link import Link, with_logs
from talweg.losses.loss import Scored, average
from talweg.model.member import Member
from talweg.model.model import blend
from talweg.model.spread import Ignorance, Spread, log_slope
from talweg.network.architecture import Architecture
from talweg.network.features import FIELDS
from talweg.optimize.objective import Matrix, Vector

MOST_LEVELS = 100  # Each tail of the errors is kept as at most this many quantiles.
FACTORS = 2 ** np.arange(-4, 3.1, 0.25)
TINY = 1e-300
ENOUGH_FOR_SKEW = 60  # rows: with fewer, the two tails are mostly taken to be alike
PROBE_WORK, PROBED_ROWS = 3e8, (16, 200)  # multiply-adds for all columns; least and most rows


def constant_noise(held_out: Scored) -> tuple[Member, Matrix]:
    """A network that predicts one variance for each target, and its predictions."""
    variance = np.maximum(average((held_out.predicted - held_out.actual) ** 2, held_out.rows), TINY)
    net = Architecture(np.empty((0, FIELDS)), (), len(variance), "identity")
    link = Link.numbers(np.log(variance), logs=True)
    return Member(net, np.zeros(net.n_weights, np.float32), link), variance[None]


def calibrate(
    examples: Examples,
    members: Sequence[Member],
    held_out: Scored,
    noise: tuple[Member, Matrix],
    disagreement: Matrix | float = 0.0,
    doubts: Matrix | float = 0.0,
) -> Spread:
    """Error bars from a network for the noise, with its variances for the held-out rows."""
    (network, variance), errors = noise, held_out.actual - held_out.predicted
    totals = (factor * variance + disagreement + doubts for factor in FACTORS)
    unlikeliness = [average(np.log(t) + errors**2 / t, held_out.rows) for t in totals]
    factor = FACTORS[np.argmin(unlikeliness, axis=0)]
    network = replace(
        network, link=replace(network.link, offset=network.link.offset + np.log(factor))
    )
    total = factor * variance + disagreement + doubts
    held_out_values = held_out.actual, held_out.predicted
    # In plain units, the low bound of a skewed target would hang on the last digits of its score.
    is_positive = np.all([member.link.logs for member in members], axis=0)
    is_positive &= (examples.targets.low > 0) & ~(np.fmin(*held_out_values) <= 0).any(axis=0)
    ratios = np.subtract(*(with_logs(values, is_positive) for values in held_out_values))
    errors = np.where(is_positive, ratios / log_slope(held_out.predicted, total), errors)
    levels, scores = _quantile_curve(errors / np.sqrt(total))
    # A committee averages away more scatter than the few networks that a held-out row met. That
    # shows on small tables, so it counts by the share of all rows that were held out.
    share = min(1.0, len(errors) / examples.n_rows)
    scores *= np.sqrt(1 - share / 2 * np.mean(disagreement / total, axis=0))
    floor = np.min([member.link.floor for member in members], axis=0)
    floor = np.where(is_positive, TINY, floor)
    return Spread(network, levels, scores, floor, _ignorance(examples, members))


def _quantile_curve(scores: Matrix) -> tuple[Vector, Matrix]:
    """A new row's score falls below the i-th of n with chance i / (n + 1)."""
    count = len(scores)
    # The levels are dense in the tails, where the curve is steep.
    tail = np.unique(np.geomspace(0.5, count / 2 + 0.5, MOST_LEVELS).round(1)) / (count + 1)
    levels = np.unique(np.concatenate([tail, [0.5], 1 - tail]))
    curves = []
    for values in scores.T:
        values = np.append(values[~np.isnan(values)], [0.0] * bool(np.isnan(values).all()))
        n, sizes = len(values), np.sort(np.append(0, np.abs(values)))
        skewed = np.interp(levels, np.arange(1, n + 1) / (n + 1), np.sort(values))
        even = np.interp(np.abs(2 * levels - 1), np.arange(n + 1) / (n + 1), sizes)
        trust = n**2 / (n**2 + ENOUGH_FOR_SKEW**2)
        curves.append(trust * skewed + (1 - trust) * np.sign(levels - 0.5) * even)
    return levels, np.column_stack(curves)


def _ignorance(examples: Examples, members: Sequence[Member]) -> Ignorance:
    """How far predictions move when a column is blanked, which is how wrong they are then."""
    columns, table = examples.schema.columns, examples.sample.table
    members = sorted(members, key=lambda member: -member.share)[:3]
    row_cost = len(columns) * sum(member.architecture.row_cost for member in members)
    rows = table[:: 1 + len(table) // int(np.clip(PROBE_WORK / row_cost, *PROBED_ROWS))]
    usual, is_relative = blend(members, rows)[0], members[0].link.logs
    gaps, levels = np.zeros((2, len(columns), usual.shape[1]))

    def movement(position: int, value: float) -> Vector:
        blanked = rows.copy()
        blanked[:, position] = value
        moved = blend(members, blanked)[0]
        return np.mean(((usual - moved) / np.where(is_relative, moved + TINY, 1)) ** 2, axis=0)

    for position, column in enumerate(columns):
        # A new level is one more draw from a distribution of which only a few were seen.
        new_level = 1 + 2 / len(column.levels) if column.levels else 1
        if column.used and examples.inputs.count[position] == examples.n_rows:
            gaps[position] = movement(position, np.nan)
        if column.levels and examples.inputs.low[position] > UNSEEN:
            levels[position] = movement(position, UNSEEN) * new_level
    return Ignorance(gaps, levels, is_relative.astype(float))
