"""The deviances for counts and for positive amounts. Both predict the mean, on a log scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.examples import Examples
from talweg.losses.link import Link, Mask
from talweg.losses.loss import formulas
from talweg.losses.regression import Regression, require_positive
from talweg.network.kernels.losses import Formula
from talweg.optimize.objective import Matrix

TINY = 1e-300


@dataclass(frozen=True)
class Poisson(Regression):
    name = "poisson"
    error_name = "deviance"

    def check(self, examples: Examples, link: Link | None = None) -> None:
        require_positive(examples, True, "loss='poisson' needs targets of 0 or more", or_zero=True)

    def link(self, examples: Examples, logs: Mask) -> Link:
        return Link.numbers(np.log(np.maximum(examples.targets.mean, TINY)), logs=True)

    def formulas(self, examples: Examples, link: Link) -> Matrix:
        return formulas(link.n_outputs, Formula.POISSON)

    def may_take_logs(self, examples: Examples) -> Mask:
        return np.zeros(len(examples.schema.targets), bool)  # there is no other scale to try

    def values(self, predicted: NDArray[Any], targets: Matrix) -> NDArray[Any]:
        log_ratio = np.log(np.maximum(targets, TINY)) - np.log(np.maximum(predicted, TINY))
        return 2 * (targets * log_ratio + predicted - targets)


@dataclass(frozen=True)
class Gamma(Poisson):
    name = "gamma"

    def check(self, examples: Examples, link: Link | None = None) -> None:
        require_positive(examples, True, "loss='gamma' needs targets above 0")

    def link(self, examples: Examples, logs: Mask) -> Link:
        factor = self.scaling(examples, np.ones_like(logs))[1]
        return Link.numbers(np.log(examples.targets.mean), factor, logs=True)

    def formulas(self, examples: Examples, link: Link) -> Matrix:
        return formulas(link.n_outputs, Formula.GAMMA, link.factor)

    def values(self, predicted: NDArray[Any], targets: Matrix) -> NDArray[Any]:
        ratio = targets / np.maximum(predicted, TINY)
        return 2 * (ratio - 1 - np.log(ratio))
