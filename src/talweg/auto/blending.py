"""Weighing predictors by their loss on the same held-out rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.losses.judge import PARTS, Judge, parts
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix, Vector

PICKS = 20
LEAST_SHARE = 0.02  # A smaller one is not worth its networks.
CHANCE, CLOSE = 1.5, 0.08  # standard errors; at most this share of the best loss
CLEAR = 3.0  # A difference of so many standard errors is not luck.
MOST_CELLS = 20_000  # rows times targets: more would not change the shares


def choose_shares(judge: Judge, rows: Shard, predicted: NDArray[Any]) -> Vector:
    """Shares for `predicted[predictor]`: those with a low loss, shrunk toward equal ones.

    Few or noisy rows cannot tell good predictors apart, and the mean of those beats a lucky pick.
    """
    if len(predicted) == 1:
        return np.ones(1)
    step = 1 + len(rows.index) // max(MOST_CELLS // rows.targets.shape[1], 1000)
    index, weights = rows.index[::step], rows.weights()[::step]
    predicted, targets = judge.loss.focus(predicted[:, index], rows.targets[index])

    def scores(predictions: NDArray[Any]) -> Matrix:
        return np.nan_to_num(judge.scores(predictions, targets).sum(axis=2) * weights, nan=1e100)

    picked = _picked(scores, predicted)
    shares = (picked + _plausible(scores(predicted))) / 2
    # Shrinking favours those that are good alone, which would undo errors that clearly cancel.
    by_picked, by_shrunk = scores(np.tensordot([picked, shares], predicted, 1))
    excess = by_shrunk - by_picked
    if excess.mean() > max(CLEAR * excess.std() / np.sqrt(len(excess)), CLOSE * by_picked.mean()):
        shares = picked
    shares[shares < LEAST_SHARE] = 0
    return shares / shares.sum()


def _picked(scores: Callable[[NDArray[Any]], Matrix], predicted: NDArray[Any]) -> Vector:
    """Pick one at a time, with replacement, for the best mean (Caruana et al. 2004)."""
    counts, summed = np.zeros(len(predicted)), np.zeros_like(predicted[0])
    for count in range(1, PICKS + 1):
        best = scores((summed + predicted) / count).sum(axis=1).argmin()
        counts[best] += 1
        summed += predicted[best]
    return counts / PICKS


def _plausible(scores: Matrix) -> Vector:
    """Nearly equal shares for those whose loss is within chance of the best one's."""
    best = scores[scores.sum(axis=1).argmin()]
    excess = np.minimum(scores - best, 1e100)
    # A few rows with large errors make chance look wide, so it is held to a share of the loss.
    chance = np.minimum(CHANCE * excess.std(axis=1) / np.sqrt(len(best)), CLOSE * best.mean())
    weights = np.exp(-0.5 * np.minimum(excess.mean(axis=1) / (chance + 1e-100), 40) ** 2)
    return weights / weights.sum()


def blend_fairly(judge: Judge, rows: Shard, predicted: NDArray[Any]) -> Matrix:
    """Blend each part of the rows by shares chosen on the others, lest the choice flatter it."""
    blended, part = np.empty_like(predicted[0]), parts(len(rows.index))
    for k in range(PARTS):
        shares = choose_shares(judge, rows.subset(part != k), predicted)
        blended[part == k] = np.tensordot(shares, predicted[:, part == k], 1)
    return blended


def excess_loss(judge: Judge, rows: Shard, first: NDArray[Any], second: NDArray[Any]) -> Any:
    """For each target, by how many standard errors one group's blend scores above the other's."""
    blends = (
        np.tensordot(choose_shares(judge, rows, group), group, 1) for group in (first, second)
    )
    excess = np.subtract(*(judge.scores(b, rows.targets) for b in blends)) * rows.weights()[:, None]
    return excess.mean(axis=0) * np.sqrt(len(excess)) / (excess.std(axis=0) + 1e-300)
