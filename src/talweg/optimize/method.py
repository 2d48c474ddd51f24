"""What the driver asks of a method: a frozen description, and a stepper that holds the state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from math import inf
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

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
        return Point(x, *self.objective.value_and_gradient(x))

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

    def check(self, objective: Objective) -> None:
        """Raise TypeError if the objective lacks something that the method needs."""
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


def check_learning_rate(rate: float | None) -> None:
    if rate is not None and not (isinstance(rate, Real) and 0 < rate < inf):
        raise ValueError(f"learning_rate must be a positive number or None, not {rate!r}.")


def check_momentum(momentum: float) -> None:
    if not (isinstance(momentum, Real) and 0 <= momentum < 1):
        raise ValueError(f"momentum must be at least 0 and below 1, not {momentum!r}.")


def check_choice(name: str, value: object, choices: Any) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
