"""What the driver asks of a method: a frozen description, and a stepper that holds the state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from math import inf
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from talweg.limits import check_memory
from talweg.optimize.objective import Objective, Vector


class Point(NamedTuple):
    """A place and what is known there. Nobody writes to its arrays."""

    x: Vector
    value: float
    gradient: Any  # a Vector, or None from a method that did not need it there


class Stepper(ABC):
    """The state of one run of a method. It can be pickled."""

    def __init__(self, objective: Any) -> None:
        self.objective = objective

    def start(self, x: Vector) -> Point:
        """Evaluate `x`. Called again after `objective` is swapped, so keep what still holds."""
        return self.evaluate(x)

    def evaluate(self, x: Vector) -> Point:
        """The point at `x`, or at the nearest place within the objective's bounds."""
        if (box := self.objective.box) is not None:
            x = box.project(x)
        value, gradient = self.objective.value_and_gradient(x)
        return Point(x, value, gradient)

    @abstractmethod
    def step(self, point: Point) -> Point | None:
        """The next point, or None if none was found. Raising `Halt` ends the run."""

    def reset(self) -> bool:
        """Forget what led to a failed step. True if another try from the best point may work."""
        return False


@dataclass(frozen=True)
class Method(ABC):
    """The settings of a method. Subclasses are frozen dataclasses too."""

    name: ClassVar[str]
    needs: ClassVar[tuple[type, ...]] = ()  # protocols that the objective must implement
    monotone: ClassVar[bool] = True  # no step raises the value
    takes_bounds: ClassVar[bool] = False
    stochastic: ClassVar[bool] = False  # values are estimates from mini-batches
    max_iter: ClassVar[int] = 1000
    patience: ClassVar[int] = 50  # iterations without a better validation score
    window: ClassVar[int] = 10  # iterations in a row that must gain less than tol

    @abstractmethod
    def stepper(self, objective: Any, max_iter: int, rng: np.random.Generator | None) -> Stepper:
        """Fresh state for a run. It evaluates nothing yet."""

    def largest_stable_rate(self, lambda_max: float) -> float | None:
        """The learning rate above which the method diverges at this curvature, if there is one."""
        return None

    def for_objective(self, objective: Objective) -> "Method":
        """The form of this method that suits a user's function."""
        return self

    def check(self, objective: Objective) -> None:
        """Raise an error if the method cannot work on this objective."""
        if objective.box is not None and not self.takes_bounds:
            raise ValueError(f"Method {self.name!r} cannot keep to bounds. Use 'lbfgs'.")
        for need in self.needs:
            if not offers(objective, need):
                raise TypeError(
                    f"Method {self.name!r} needs {need.__doc__}, which this objective lacks."
                )


def offers(objective: Objective, protocol: type) -> bool:
    """Whether the objective has a protocol's methods. isinstance takes longer than a small step."""
    return all(hasattr(objective, name) for name in _method_names(protocol))


@cache
def _method_names(protocol: type) -> list[str]:
    return [name for name, member in vars(protocol).items() if name[0] != "_" and callable(member)]


def check_positive(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 < value < inf):
        raise ValueError(f"{name} must be a positive number, not {value!r}.")


def check_count(name: str, value: int, least: int) -> None:
    if not (isinstance(value, int | Integral) and value >= least):
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}.")


def check_learning_rate(rate: float | None) -> None:
    if rate is not None:
        check_positive("learning_rate", rate)


def check_momentum(momentum: float) -> None:
    if not (isinstance(momentum, Real) and 0 <= momentum < 1):
        raise ValueError(f"momentum must be at least 0 and below 1, not {momentum!r}.")


def check_choice(name: str, value: object, choices: Any) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_matrices(method: str, size: int, count: int) -> None:
    """Refuse a method whose square matrices cannot fit, before any of them is allocated."""
    purpose = f"Unlike 'lbfgs', method {method!r} holds {size:,} × {size:,} matrices, and"
    check_memory(8 * count * size**2, purpose)
