"""Weighing predictors by their loss on the same held-out rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.losses.judge import PARTS, Judge, parts
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix, Vector

PICKS = 20  # so a share is at least a twentieth
MOST_CELLS = 20_000  # rows times targets: more would not change the shares


def choose_shares(judge: Judge, rows: Shard, predicted: NDArray[Any]) -> Vector:
    """Shares that give the mean of `predicted[predictor]` a low loss (Caruana et al. 2004).

    Picking one at a time, with replacement, fits noise less than solving for the shares does.
    """
    if len(predicted) == 1:
        return np.ones(1)
    step = 1 + len(rows.index) // max(MOST_CELLS // rows.targets.shape[1], 1000)
    index, weights = rows.index[::step], rows.weights()[::step]
    predicted, targets = judge.loss.focus(predicted[:, index], rows.targets[index])
    counts, summed = np.zeros(len(predicted)), np.zeros_like(predicted[0])
    for count in range(1, PICKS + 1):
        scores = (weights @ judge.scores((summed + predicted) / count, targets)).sum(axis=1)
        best = np.argmin(np.nan_to_num(scores, nan=np.inf))
        counts[best] += 1
        summed += predicted[best]
    return counts / PICKS


def blend_fairly(judge: Judge, rows: Shard, predicted: NDArray[Any]) -> Matrix:
    """Blend each part of the rows by shares chosen on the others, lest the choice flatter it."""
    blended, part = np.empty_like(predicted[0]), parts(len(rows.index))
    for k in range(PARTS):
        shares = choose_shares(judge, rows.subset(part != k), predicted)
        blended[part == k] = np.tensordot(shares, predicted[:, part == k], 1)
    return blended


def is_clearly_worse(judge: Judge, rows: Shard, first: NDArray[Any], second: NDArray[Any]) -> Any:
    """For each target, whether one group's blend scores two standard errors above the other's."""
    blends = (
        np.tensordot(choose_shares(judge, rows, group), group, 1) for group in (first, second)
    )
    excess = np.subtract(*(judge.scores(b, rows.targets) for b in blends)) * rows.weights()[:, None]
    return excess.mean(axis=0) > 2 * excess.std(axis=0) / np.sqrt(len(excess))
