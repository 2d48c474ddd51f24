"""A user's function as an objective. The counts are the true numbers of calls."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite, isnan, nan
from typing import Any

import numpy as np

from talweg.optimize.bounds import Box
from talweg.optimize.derivatives.differences import SINGLE, Differences, typical_sizes
from talweg.optimize.objective import Matrix, Objective, Vector
from talweg.optimize.robust import RobustLoss

Derivative = Callable[..., Any] | bool | None


class UserFunction(Objective):
    """`fun` and `jac` get copies of x, and what they return is copied: either may reuse arrays."""

    shape: tuple[int, ...] | None = ()  # of the output, once it is known
    dtype = np.dtype(np.float64)
    latest_derivative: Any = None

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
        except OverflowError:  # Python's floats raise this where NumPy's give infinity.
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

    def derivative(self, x: Vector, output: Any, pull: Vector | None = None) -> Any:
        """The gradient or the Jacobian at `x`, where the function gave `output`.

        `pull` is the objective's slope against each of several outputs.
        """
        if self.differences is not None:
            estimate = self.differences.derivative(self.output, x, output, pull)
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
        gradient = self.derivative(x, value) if isfinite(value) else np.full(x.size, nan)
        if self.box is not None and (endless := np.isinf(gradient)).any():
            # √x has such a slope at its bound of 0.
            gradient[endless & self.box.blocks(x, -gradient)] = 0.0
        return value, gradient

    def gradient(self, x: Vector) -> Vector:
        return self.derivative(x, None) if callable(self.jac) else super().gradient(x)


class ScalarWithHessian(Scalar):
    hess: Callable[..., Any]

    def hessian(self, x: Vector) -> Matrix:
        output = self.hess(x.copy(), *self.args)
        matrix = np.array(output.toarray() if hasattr(output, "toarray") else output, np.float64)
        if matrix.size != x.size**2:
            raise ValueError(f"hess must return a {x.size} × {x.size} matrix, not {matrix.shape}.")
        return matrix.reshape(x.size, x.size)


@dataclass
class Evaluation:
    """What is known of the residuals at one place."""

    x: Vector
    given: Vector  # by the user's function
    softened: Vector  # by a robust loss
    softening: Vector | None  # the slopes of the softened residuals against the given ones
    value: float
    attached: Any  # the Jacobian that came with the residuals, if `jac` is True
    jacobian: Matrix | None = None  # of the given residuals


class Residuals(UserFunction):
    """Half the sum of squares of the vector that a function returns, or a robust loss of it."""

    shape = None

    def __init__(
        self,
        fun: Callable[..., Any],
        x0: Vector,
        jac: Derivative,
        args: Any,
        box: Box | None = None,
        loss: RobustLoss | None = None,
    ) -> None:
        super().__init__(fun, x0, jac, args, box)
        self.loss = loss
        self._known: list[Evaluation] = []  # the latest, and the lowest before it

    def read(self, output: Any) -> Vector:
        array = np.asarray(output)
        if array.dtype.kind not in "fiub" or not array.size:
            raise ValueError(f"The function must return real residuals, not {output!r}.")
        (size,) = self.shape = self.shape or (array.size,)
        if array.size != size:
            raise ValueError(f"The number of residuals changed from {size} to {array.size}.")
        return array.astype(np.float64).ravel()

    @property
    def column_errors(self) -> Vector:
        if self.differences is not None and self.differences.errors is not None:
            return self.differences.errors
        return np.full(self.typical.size, self.epsilon ** (1 if self.jac else 1 / 2))

    def sharpen(self) -> None:
        if self.differences is not None:
            self.differences.sharpen()

    def evaluation(self, x: Vector) -> Evaluation:
        for known in self._known:
            if known.x is x:
                return known
        given = self.output(x)
        softened, softening = (given, None) if self.loss is None else self.loss.soften(given)
        value = float(softened.dot(softened)) / 2
        attached = np.array(self.latest_derivative, np.float64) if self.jac is True else None
        new = Evaluation(x, given, softened, softening, value, attached)
        if len(self._known) == 2:
            latest, lowest = self._known
            self._known = [lowest if latest.value > lowest.value or isnan(latest.value) else latest]
        self._known.insert(0, new)
        return new

    def as_given(self, x: Vector) -> tuple[Vector, Matrix]:
        """The residuals and their Jacobian, before any robust loss."""
        known = self.evaluation(x)
        if known.jacobian is None:
            if not np.isfinite(known.given).all():
                return known.given, np.full((known.given.size, x.size), nan)
            pull = known.given if known.softening is None else known.softened * known.softening
            self.latest_derivative = known.attached
            known.jacobian = self.derivative(x, known.given, pull)
        return known.given, known.jacobian

    def residuals(self, x: Vector) -> Vector:
        return self.evaluation(x).softened

    def jacobian(self, x: Vector) -> Matrix:
        jacobian, softening = self.as_given(x)[1], self.evaluation(x).softening
        return jacobian if softening is None else softening[:, None] * jacobian

    def value(self, x: Vector) -> float:
        return self.evaluation(x).value

    def value_and_gradient(self, x: Vector) -> tuple[float, Vector]:
        return self.value(x), self.residuals(x) @ self.jacobian(x)
