"""Huber's loss: the squared error for small errors, and the absolute error for large ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.examples import Examples, gather
from talweg.losses.link import Link, with_logs
from talweg.losses.loss import formulas
from talweg.losses.squared_error import SquaredError
from talweg.network.kernels.losses import Formula
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix

MARGIN = 0.1  # of the target's robust spread


@dataclass(frozen=True)
class Huber(SquaredError):
    name = "huber"

    def link(self, examples: Examples, logs: NDArray[np.bool_]) -> Link:
        """Outliers have no say in its offset and factor."""
        link, targets = super().link(examples, logs), gather(examples.rows, 100_000).targets
        low, middle, high = np.quantile(with_logs(targets, logs), [0.16, 0.5, 0.84], axis=0)
        factor = np.where(high > low, (high - low) / 2, link.factor)
        return replace(link, offset=middle, factor=factor)

    def formulas(self, examples: Examples, link: Link) -> Matrix:
        return formulas(link.n_outputs, Formula.HUBER, MARGIN)

    def residuals(self, rows: Shard, predicted: NDArray[Any], link: Link) -> NDArray[Any]:
        errors = super().residuals(rows, predicted, link)
        return errors / np.sqrt(np.maximum(np.abs(errors).min(axis=0), MARGIN))
