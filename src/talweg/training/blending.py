"""Weighing predictors by their errors on the same held-out rows."""

import numpy as np

from talweg.optimize.objective import Matrix, Vector

PICKS = 20  # so a share is at least a twentieth


def choose_shares(errors: Matrix) -> Vector:
    """Shares for the rows of `errors` that make their mean small (Caruana et al. 2004).

    Picking one at a time, with replacement, fits noise less than solving for the shares does.
    """
    products = errors @ errors.T
    counts = np.zeros(len(errors))
    for _ in range(PICKS):
        counts[np.argmin(2 * products @ counts + products.diagonal())] += 1
    return counts / PICKS


def is_clearly_worse(errors: Vector, others: Vector) -> bool:
    """Whether the squares of `errors` exceed those of `others` by more than a standard error."""
    excess = errors**2 - others**2
    return bool(excess.mean() > excess.std() / np.sqrt(len(excess)))
