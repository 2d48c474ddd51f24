"""A mean of terms that PyTorch computes, as an objective.

Only the weights go to the device, and only sums come back.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from talweg.optimize.minibatch.terms import SumOfTerms
from talweg.optimize.objective import Batches, Indices, Matrix, Vector
from talweg.torch.state import Layers, Weights, at_least_single, to_numpy

PANEL = 192  # columns of JᵀJ computed at once: PyTorch has no product that uses the symmetry


class Terms(Protocol):
    count: int
    chunk_size: int

    def loss(self, chosen: slice | Tensor) -> Tensor:
        """The sum of these terms."""

    def jacobians(self, weights: Weights) -> Iterator[Tensor]:
        """Blocks of rows of J, where JᵀJ is the Gauss-Newton matrix of the sum of all terms."""


def chunks(count: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def mean(terms: Terms, function: Callable[[Tensor], Tensor] = Tensor.detach) -> Any:
    """The sum of `function` of each chunk's loss, over the number of terms, in NumPy."""
    results = (function(terms.loss(rows)) for rows in chunks(terms.count, terms.chunk_size))
    total = _widen(next(results))
    for result in results:
        total = total + result
    return to_numpy(total) / terms.count


class TorchObjective(SumOfTerms):
    """To be used within `layers.evaluating()`. Only mini-batch steps see the layers' own modes."""

    def __init__(self, terms: Terms, weights: Weights, layers: Layers) -> None:
        super().__init__(self._batch, terms.count, weights.shapes)
        self.terms, self.weights, self.layers = terms, weights, layers
        self.epsilon = weights.epsilon
        self.is_coarse = self.epsilon > torch.finfo(torch.float32).eps
        self.buffers: list[Tensor] | None = None  # The next mini-batch steps start from these.

    @cached_property
    def input_weights(self) -> Indices | None:  # type: ignore[override]
        first = self.layers.first_to_mix_inputs(lambda: self.terms.loss(slice(2)))
        return None if first is None else self.weights.leaving_inputs(first)

    def value(self, x: Vector) -> float:
        self.weights.write(x)
        self.n_values += 1
        return float(mean(self.terms))

    def value_and_gradient(self, x: Vector) -> tuple[float, Vector]:
        self.weights.write(x)
        self.n_values += 1
        self.n_gradients += 1
        both = mean(self.terms, self._with_gradient)
        return float(both[0]), both[1:]

    def hessian_product(self, x: Vector, direction: Vector) -> Vector:
        weights = self.weights
        weights.write(x)
        self.n_gradients += 2
        along = torch.tensor(direction, dtype=weights.dtype, device=weights.device)

        def product(loss: Tensor) -> Tensor:
            slope = (weights.gradient(loss, nested=True) * along).sum()
            if not slope.requires_grad:
                return torch.zeros_like(along)
            return weights.gradient(slope, keep=self.is_coarse)

        with sdpa_kernel(SDPBackend.MATH):  # fused attention has no second derivative
            return mean(self.terms, lambda loss: self._within_range(product, loss))

    def gauss_newton(self, x: Vector) -> tuple[float, Vector, Matrix]:
        value, gradient = self.value_and_gradient(x)
        lower = _widen(torch.zeros(len(x), len(x), device=self.weights.device))
        with sdpa_kernel(SDPBackend.MATH):
            for block in self.terms.jacobians(self.weights):
                _add_lower_product(lower, at_least_single(block))
        lower = lower.tril_().div_(self.n_terms)
        return value, gradient, to_numpy(lower.add_(lower.tril(-1).T))

    def run_batches(self, x: Vector, state: Any, batches: Batches) -> float:
        if self.buffers is not None:  # steps that diverged may have spoiled them
            self.layers.set_buffers(self.buffers)
        try:
            return super().run_batches(x, state, batches)
        finally:
            self.layers.set_modes(as_given=False)

    def _batch(self, x: Vector, chosen: Indices) -> tuple[float, Vector]:
        self.weights.write(x)
        self.layers.set_modes(as_given=True, one_row=len(chosen) == 1 < self.n_terms)
        loss = self.terms.loss(torch.tensor(chosen, device=self.weights.device))
        both = to_numpy(self._with_gradient(loss)) / len(chosen)
        return both[0], both[1:]

    def _with_gradient(self, loss: Tensor) -> Tensor:
        gradient = self._within_range(partial(self.weights.gradient, keep=self.is_coarse), loss)
        return torch.cat([loss.detach().view(1), gradient])

    def _within_range(self, derivative: Callable[[Tensor], Tensor], loss: Tensor) -> Tensor:
        """`derivative(loss)`, taken of a smaller multiple of the loss if float16 overflows."""
        result, scale = derivative(loss), 1.0
        while self.is_coarse and scale > 1e-6 and loss.isfinite() and not result.isfinite().all():
            scale /= 16
            result = at_least_single(derivative(loss * scale)) / scale
        return result


def _add_lower_product(lower: Tensor, block: Tensor) -> None:
    with torch.autocast(block.device.type, enabled=False):
        for panel in chunks(len(lower), PANEL):
            lower[panel, : panel.stop] += block[:, panel].T @ block[:, : panel.stop]


def _widen(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.is_mps else tensor.double()  # Apple's GPUs lack float64
