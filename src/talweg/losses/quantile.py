"""The absolute error, whose best prediction is the median, and its form for any quantile."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.examples import Examples
from talweg.losses.huber import Huber
from talweg.losses.link import Link, Mask, with_logs
from talweg.losses.loss import formulas
from talweg.network.kernels.losses import Formula
from talweg.optimize.objective import Matrix

MARGIN = 0.003  # Training rounds the kink off over this share of the target's robust scale.


@dataclass(frozen=True)
class AbsoluteError(Huber):
    name = "absolute_error"

    def formulas(self, examples: Examples, link: Link) -> Matrix:
        return formulas(link.n_outputs, Formula.PINBALL, MARGIN, 0.5)


@dataclass(frozen=True)
class Quantile(Huber):
    quantile: float = 0.5

    name = "quantile"
    error_name = "pinball"

    def __post_init__(self) -> None:
        if not (isinstance(self.quantile, Real) and 0 < self.quantile < 1):
            raise ValueError(f"quantile must be between 0 and 1, not {self.quantile!r}.")

    def link(self, examples: Examples, logs: Mask) -> Link:
        start = np.nanquantile(with_logs(examples.sample.targets, logs), self.quantile, axis=0)
        return replace(super().link(examples, logs), offset=start)

    def formulas(self, examples: Examples, link: Link) -> Matrix:
        return formulas(link.n_outputs, Formula.PINBALL, MARGIN, self.quantile)

    def values(self, predicted: NDArray[Any], targets: Matrix) -> NDArray[Any]:
        errors = targets - predicted
        return errors * (self.quantile - (errors < 0))
