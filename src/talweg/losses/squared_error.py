"""The squared error, whose best prediction is the mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.examples import Examples
from talweg.losses.link import Link, Mask
from talweg.losses.loss import Scored, formulas
from talweg.losses.regression import Regression, require_positive
from talweg.network.kernels.losses import Formula
from talweg.optimize.objective import Matrix, Vector

SKEWED = 1.25  # the ratio of the mean to the median, from which counts are tried on a log scale


@dataclass(frozen=True)
class SquaredError(Regression):
    """On a log scale, a network trains on the gamma deviance, or on Poisson's if there are zeros.

    Both give the mean, where the squared error of logarithms would give the lower geometric mean.
    Poisson's formula has no scale, so a link with the factor 1 stands for it.
    """

    name = "squared_error"
    error_name = "rmse"

    def scaling(self, examples: Examples, logs: Mask) -> tuple[Vector, Vector]:
        offset, factor = super().scaling(examples, logs)
        log_mean = np.log(np.maximum(examples.targets.mean, np.finfo(float).tiny))
        return np.where(logs, log_mean, offset), np.where(
            logs & (examples.targets.low <= 0), 1, factor
        )

    def formulas(self, examples: Examples, link: Link) -> Matrix:
        deviance = np.where(link.factor == 1, Formula.POISSON, Formula.GAMMA)
        formula = np.where(link.logs & (link.factor > 0), deviance, Formula.SQUARED)
        return formulas(link.n_outputs, formula, link.factor)

    def may_take_logs(self, examples: Examples) -> Mask:
        has_zeros = examples.targets.low == 0
        if has_zeros.any():
            has_zeros &= examples.targets.mean > SKEWED * np.nanmedian(examples.sample.targets, 0)
        return super().may_take_logs(examples) | has_zeros

    def check(self, examples: Examples, link: Link | None = None) -> None:
        if link is not None and link.has_logs:
            need = "this model learned that target on a log scale; fit a new one"
            require_positive(examples, link.logs, need, or_zero=True)
            require_positive(examples, link.logs & (link.factor != 1), need)

    def values(self, predicted: NDArray[Any], targets: Matrix) -> NDArray[Any]:
        return (predicted - targets) ** 2

    def error(self, scored: Scored) -> float:
        return super().error(scored) ** 0.5
