"""Huber's loss: the squared error for small errors, and the absolute error for large ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.examples import Examples
from talweg.losses.link import Link, Mask, with_logs
from talweg.losses.loss import formulas
from talweg.losses.regression import Regression
from talweg.network.kernels.losses import Formula
from talweg.optimize.objective import Matrix, Vector

MARGIN = 0.1  # The loss turns linear at this share of the target's robust scale.


@dataclass(frozen=True)
class Huber(Regression):
    """Fits are compared by their absolute error, which needs no margin."""

    name = "huber"
    error_name = "mae"
    is_robust = True

    def scaling(self, examples: Examples, logs: Mask) -> tuple[Vector, Vector]:
        """Outliers have no say in it."""
        targets = with_logs(examples.sample.targets, logs)
        low, middle, high = np.nanquantile(targets, [0.16, 0.5, 0.84], axis=0)
        return middle, np.where(high > low, (high - low) / 2, super().scaling(examples, logs)[1])

    def formulas(self, examples: Examples, link: Link) -> Matrix:
        return formulas(link.n_outputs, Formula.HUBER, MARGIN, 0.5)

    def values(self, predicted: NDArray[Any], targets: Matrix) -> NDArray[Any]:
        return np.abs(predicted - targets)
