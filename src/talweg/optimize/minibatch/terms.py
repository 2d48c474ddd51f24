"""A user's own sum of terms, for the mini-batch methods."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from talweg.optimize.minibatch.rules import take_step
from talweg.optimize.objective import Batches, Indices, Objective, Vector


class SumOfTerms(Objective):
    """The mean of `n_terms` terms, to be given to `minimize`.

    `value_and_grad(x, terms)` returns the mean value and the mean gradient of the terms whose
    numbers are in the array `terms`. `block_shapes` cuts `x` into matrices for `soap`. Its
    `sparsity` needs `input_weights`, a row of positions in `x` for the weights of each input.
    A pass over all terms counts as one evaluation.
    """

    dtype = np.dtype(np.float64)
    input_weights: Indices | None = None

    def __init__(
        self,
        value_and_grad: Callable[[Vector, Indices], tuple[float, Any]],
        n_terms: int,
        block_shapes: list[tuple[int, int]] | None = None,
        input_weights: ArrayLike | None = None,
    ) -> None:
        if n_terms < 1:
            raise ValueError(f"n_terms must be at least 1, not {n_terms!r}.")
        self._function, self.n_terms, self.block_shapes = value_and_grad, n_terms, block_shapes
        if input_weights is not None:
            self.input_weights = np.asarray(input_weights)

    def value(self, x: Vector) -> float:
        return self.value_and_gradient(x)[0]

    def value_and_gradient(self, x: Vector) -> tuple[float, Vector]:
        return self._evaluate(x, np.arange(self.n_terms))

    def run_batches(self, x: Vector, state: Any, batches: Batches) -> float:
        if self.block_shapes and sum(m * n for m, n in self.block_shapes) != len(x):
            raise ValueError(
                f"block_shapes {self.block_shapes} do not add up to {len(x)} variables."
            )
        summed = 0.0
        for step, rate in enumerate(batches.rates):
            terms = batches.terms[step * batches.size : (step + 1) * batches.size]
            value, gradient = self._evaluate(x, terms)
            take_step[type(state)](state, x, gradient, rate)
            if self.box is not None:
                x[:] = self.box.project(x)
            summed += value * len(terms)
        return summed / len(batches.terms)

    def _evaluate(self, x: Vector, terms: Indices) -> tuple[float, Vector]:
        value, gradient = self._function(x.copy(), terms)
        gradient = np.array(gradient, np.float64).ravel()
        if gradient.shape != x.shape:
            raise ValueError(f"The gradient has {gradient.size} entries, but x has {x.size}.")
        self.n_values += len(terms) / self.n_terms
        self.n_gradients += len(terms) / self.n_terms
        return float(value), gradient
