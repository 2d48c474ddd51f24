"""Uncertainty about the function itself: small at the data, and large in holes and beyond them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.model.member import Member
from talweg.optimize.objective import Matrix, Vector

MOST_DISTRUST = 4.0  # Far from the rows, the variance grows by this factor at most.


class Doubt(NamedTuple):
    """Each output of `network` is a draw from the posterior, less its mean.

    All targets share the draws, each with its own scale. For a target on a log scale, that scale
    is relative to the prediction.
    """

    network: Member
    scales: Vector
    is_relative: Vector
    usual: Vector  # one number: a mean square of the outputs that few left-out rows went beyond

    def draws(self, table: Matrix, mean: Matrix) -> NDArray[Any]:
        """How functions that fit the data as well depart from `mean`, as [row, draw, target]."""
        return self._outputs(table)[:, :, None] * self._scales(mean)[:, None]

    def variance(self, table: Matrix, mean: Matrix) -> Matrix:
        return np.mean(self._outputs(table) ** 2, axis=1)[:, None] * self._scales(mean) ** 2

    def _outputs(self, table: Matrix) -> Matrix:
        """No row has tested the kernel that far from the others, so it is trusted less there."""
        outputs = self.network.predict(table)
        excess = np.mean(outputs**2, axis=1, keepdims=True) / self.usual
        return outputs * np.sqrt(excess.clip(1, MOST_DISTRUST))

    def _scales(self, mean: Matrix) -> Matrix:
        return self.scales * np.where(self.is_relative, mean, 1)
