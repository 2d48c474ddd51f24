"""Uncertainty about the function itself: small at the data, and large in holes and beyond them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.model.member import Member
from talweg.optimize.objective import Matrix, Vector


class Doubt(NamedTuple):
    """Each output of `network` is a draw from the posterior, less its mean.

    All targets share the draws, each with its own scale. For a target on a log scale, that scale
    is relative to the prediction.
    """

    network: Member
    scales: Vector
    is_relative: Vector

    def draws(self, table: Matrix, mean: Matrix) -> NDArray[Any]:
        """How functions that fit the data as well depart from `mean`, as [row, draw, target]."""
        return self.network.predict(table)[:, :, None] * self._scales(mean)[:, None]

    def variance(self, table: Matrix, mean: Matrix) -> Matrix:
        return np.mean(self.network.predict(table) ** 2, axis=1)[:, None] * self._scales(mean) ** 2

    def _scales(self, mean: Matrix) -> Matrix:
        return self.scales * np.where(self.is_relative, mean, 1)
