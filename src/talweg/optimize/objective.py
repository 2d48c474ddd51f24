"""What a method may ask of the function that it minimizes."""

from abc import ABC, abstractmethod
from math import sqrt
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from talweg.optimize.bounds import Box

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
Indices = NDArray[np.int64]


def norm(vector: Vector) -> float:
    """The length of a vector, without the overhead of NumPy's general function."""
    return sqrt(vector.dot(vector))


class Objective(ABC):
    """A function of a flat float64 vector. Arrays that it returns belong to the caller.

    An objective counts its own work, since only it knows what a call costs.
    """

    n_values: float = 0
    n_gradients: float = 0
    epsilon: float = float(np.finfo(np.float64).eps)  # relative rounding error of a value
    box: Box | None = None  # bounds, outside which the function is never called

    @property
    def gradient_epsilon(self) -> float:
        """The relative error of a gradient."""
        return self.epsilon

    def sizes(self, x: Vector) -> Vector:
        """For each coordinate, the length that small steps from `x` are measured against."""
        return np.maximum(np.abs(x), 1.0)

    @abstractmethod
    def value(self, x: Vector) -> float: ...

    @abstractmethod
    def value_and_gradient(self, x: Vector) -> tuple[float, Vector]: ...

    def gradient(self, x: Vector) -> Vector:
        return self.value_and_gradient(x)[1]


@runtime_checkable
class GaussNewton(Protocol):
    """a Gauss-Newton system (the residuals of talweg.least_squares)"""

    def gauss_newton(self, x: Vector) -> tuple[float, Vector, Matrix]:
        """The value, the gradient and the symmetric matrix that stands in for the Hessian."""


@runtime_checkable
class Jacobians(Protocol):
    """residuals and their Jacobian, where the value is half their sum of squares"""

    column_errors: Vector  # of the Jacobian, relative to each column's length

    def sharpen(self) -> None:
        """Make later Jacobians more accurate, if more calls can do that."""

    def residuals(self, x: Vector) -> Vector: ...

    def jacobian(self, x: Vector) -> Matrix: ...


@runtime_checkable
class Hessians(Protocol):
    """whole Hessians"""

    def hessian(self, x: Vector) -> Matrix: ...


@runtime_checkable
class HessianProducts(Protocol):
    """Hessian-vector products"""

    def hessian_product(self, x: Vector, direction: Vector) -> Vector: ...


class Batches(NamedTuple):
    """A stretch of mini-batch steps: `terms` is cut into batches of `size`, one for each rate."""

    terms: Indices
    size: int
    rates: Vector


@runtime_checkable
class MiniBatches(Protocol):
    """mini-batches (a talweg.SumOfTerms)"""

    n_terms: int
    dtype: np.dtype[Any]  # of the weights and the rule's state during the steps
    block_shapes: list[tuple[int, int]] | None  # of the matrices that lie end to end in x
    input_weights: Indices | None  # a row for each input, with the positions of its weights in x

    def run_batches(self, x: NDArray[Any], state: Any, batches: Batches) -> float:
        """Apply the update rule of `state` to `x` in place; return the batches' mean value."""
