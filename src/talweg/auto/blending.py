"""Weighing predictors by their errors on the same held-out rows.

`errors` is [predictor, row, output], scaled so that the sum of a predictor's squares is its loss.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.optimize.objective import Matrix, Vector

PICKS = 20  # so a share is at least a twentieth
PARTS = 5


def choose_shares(errors: NDArray[Any]) -> Vector:
    """Shares that make the mean of the predictors' errors small (Caruana et al. 2004).

    Picking one at a time, with replacement, fits noise less than solving for the shares does.
    """
    flat = errors.reshape(len(errors), -1)
    products, counts = flat @ flat.T, np.zeros(len(errors))
    for _ in range(PICKS):
        counts[np.argmin(2 * products @ counts + products.diagonal())] += 1
    return counts / PICKS


def blend_fairly(predicted: NDArray[Any], errors: NDArray[Any]) -> Matrix:
    """Blend each part of the rows by shares chosen on the others, lest the choice flatter it."""
    parts = np.arange(errors.shape[1]) * PARTS // errors.shape[1]
    return np.concatenate(
        [
            np.tensordot(choose_shares(errors[:, parts != k]), predicted[:, parts == k], 1)
            for k in range(PARTS)
        ]
    )


def is_clearly_worse(errors: NDArray[Any], others: NDArray[Any]) -> bool:
    """Whether one group's blend has a loss two standard errors above the other group's."""
    first, second = (np.tensordot(choose_shares(group), group, 1) for group in (errors, others))
    excess = (first**2 - second**2).sum(axis=1)
    return bool(excess.mean() > 2 * excess.std() / np.sqrt(len(excess)))
