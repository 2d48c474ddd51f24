"""A user's function as an objective. The counts are the true numbers of calls."""

from abc import abstractmethod
from collections.abc import Callable
from math import isfinite, nan
from typing import Any

import numpy as np

from talweg.optimize.bounds import Box
from talweg.optimize.derivatives.differences import SINGLE, Differences, typical_sizes
from talweg.optimize.objective import Matrix, Objective, Vector

Derivative = Callable[..., Any] | bool | None


class UserFunction(Objective):
    """`fun` and `jac` get copies of x, and what they return is copied: either may reuse arrays."""

    shape: tuple[int, ...] | None = ()  # of the output, once it is known

    def __init__(
        self,
        fun: Callable[..., Any],
        x0: Vector,
        jac: Derivative,
        args: Any,
        box: Box | None = None,
    ) -> None:
        if not callable(fun):
            raise TypeError(f"The function must be callable, not {type(fun).__name__}.")
        if not (jac is None or isinstance(jac, bool) or callable(jac)):
            raise TypeError(f"jac must be a function, True or None, not {jac!r}.")
        self.fun, self.jac, self.box = fun, jac, box
        self.args = args if isinstance(args, tuple) else (args,)
        self.differences = None if jac else Differences(x0, box)
        self.typical = typical_sizes(x0)

    def sizes(self, x: Vector) -> Vector:
        if self.differences is not None:
            return self.differences.sizes(x)
        return np.maximum(np.abs(x), self.typical)

    @abstractmethod
    def read(self, output: Any) -> Any:
        """What `fun` returned, checked and in float64."""

    def output(self, x: Vector) -> Any:
        self.n_values += 1
        self.n_gradients += self.jac is True
        try:
            output = self.fun(x.copy(), *self.args)
        except OverflowError:  # how Python's floats say what NumPy's say with infinity
            if self.shape is None:
                raise
            return self.read(np.full(self.shape, nan))
        if self.jac is True:
            if not (isinstance(output, tuple | list) and len(output) == 2):
                raise TypeError("With jac=True the function must return (value, derivative).")
            output, self.latest_derivative = output
        if getattr(output, "itemsize", 8) == 4:
            self.epsilon = SINGLE
        return self.read(output)

    def derivative(self, x: Vector, output: Any) -> Any:
        """The gradient or the Jacobian at `x`, which must be where `output` was last called."""
        if self.differences is not None:
            estimate = self.differences.derivative(self.output, x, output)
            self.epsilon = self.differences.epsilon
            return estimate
        if callable(self.jac):
            self.n_gradients += 1
            self.latest_derivative = self.jac(x.copy(), *self.args)
        derivative = np.array(self.latest_derivative, dtype=np.float64)
        shape = (*(self.shape or ()), x.size)
        if derivative.shape == shape:
            return derivative
        if derivative.squeeze().shape != tuple(length for length in shape if length != 1):
            raise ValueError(f"The derivative must have the shape {shape}, not {derivative.shape}.")
        return derivative.reshape(shape)

    @property
    def gradient_epsilon(self) -> float:
        return self.epsilon if self.jac else self.epsilon ** (2 / 3)


def as_number(output: Any) -> float:
    if isinstance(output, float):
        return float(output)
    array = np.asarray(output)
    if array.size != 1 or array.dtype.kind not in "fiub":
        what = f"an array of shape {array.shape}" if array.size != 1 else repr(output)
        raise ValueError(f"The function must return one real number, not {what}.")
    return float(array.item())


class Scalar(UserFunction):
    """A function that returns one number."""

    read = staticmethod(as_number)

    def value(self, x: Vector) -> float:
        return self.output(x)

    def value_and_gradient(self, x: Vector) -> tuple[float, Vector]:
        value = self.output(x)
        return value, self.derivative(x, value) if isfinite(value) else np.full(x.size, nan)


class Residuals(UserFunction):
    """Half the sum of squares of the vector that a function returns."""

    mixed_units = True
    shape = None
    _x: Vector | None = None  # where the residuals, and perhaps the Jacobian, are known

    def read(self, output: Any) -> Vector:
        array = np.asarray(output)
        if array.dtype.kind not in "fiub" or not array.size:
            raise ValueError(f"The function must return real residuals, not {output!r}.")
        (size,) = self.shape = self.shape or (array.size,)
        if array.size != size:
            raise ValueError(f"The number of residuals changed from {size} to {array.size}.")
        return array.astype(np.float64).ravel()

    def residuals(self, x: Vector) -> Vector:
        if x is not self._x:
            self._residuals = self.output(x)
            self._x = x
            self._jacobian: Matrix | None = None
        return self._residuals

    def jacobian(self, x: Vector) -> Matrix:
        residuals = self.residuals(x)
        if self._jacobian is None:
            if not np.isfinite(residuals).all():
                return np.full((residuals.size, x.size), nan)
            self._jacobian = self.derivative(x, residuals)
        return self._jacobian

    def value(self, x: Vector) -> float:
        residuals = self.residuals(x)
        return float(residuals.dot(residuals)) / 2

    def value_and_gradient(self, x: Vector) -> tuple[float, Vector]:
        return self.value(x), self.residuals(x) @ self.jacobian(x)

    def gauss_newton(self, x: Vector) -> tuple[float, Vector, Matrix]:
        jacobian = self.jacobian(x)
        return *self.value_and_gradient(x), jacobian.T @ jacobian
