"""Gradient descent, with and without momentum (Polyak 1964; Sutskever et al. 2013).

A given learning rate is used as it is. Without one, the rate starts at 1/λmax and then follows
the curvature, which changes along the way: it creeps up, and is halved when a step goes uphill.
"""

from dataclasses import dataclass
from math import inf
from typing import Any

from talweg.optimize.derivatives.spectrum import largest_stable_rate, stable_learning_rate
from talweg.optimize.method import Method, Point, Stepper, check_learning_rate, check_momentum
from talweg.optimize.objective import Objective, Vector, norm

GROWTH = 1.02  # about one step in 35 is then taken twice
ATTEMPTS = 30  # the k-th divides the rate by 2ᵏ


@dataclass(frozen=True)
class GradientDescent(Method):
    """Gradient descent: Δw = −ηg.

    `learning_rate` is η, or None to derive it from the curvature.
    """

    learning_rate: float | None = None

    name = "gd"
    monotone = False
    takes_bounds = True
    max_iter = 10_000
    patience = 500

    def __post_init__(self) -> None:
        check_learning_rate(self.learning_rate)

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return RateStepper(objective, self.learning_rate)

    def largest_stable_rate(self, lambda_max: float) -> float:
        return largest_stable_rate(lambda_max)


@dataclass(frozen=True)
class Momentum(GradientDescent):
    """Gradient descent with momentum: Δw(t) = −ηg + μΔw(t−1).

    `learning_rate` is η, or None to derive it from the curvature, and `momentum` is μ. With
    `nesterov`, the gradient is taken after the momentum's part of the step, and the iterates are
    those look-ahead points.
    """

    momentum: float = 0.9
    nesterov: bool = False

    name = "momentum"
    max_iter = 5000
    patience = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        check_momentum(self.momentum)

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Coasting(objective, self.learning_rate, self.momentum, self.nesterov)

    def largest_stable_rate(self, lambda_max: float) -> float:
        return largest_stable_rate(lambda_max, self.momentum, self.nesterov)


class RateStepper(Stepper):
    """Gradient descent. Subclasses `move` in their own way, and from rest by −ηg or more."""

    velocity: Vector | None = None
    bold = False  # whether the rate starts from a long step, after one from the curvature failed

    def __init__(self, objective: Objective, rate: float | None) -> None:
        super().__init__(objective)
        self.derived = rate is None
        self.rate = rate or 0.0

    def move(self, point: Point) -> Point:
        return self.evaluate(point.x - self.rate * point.gradient)

    def first_rate(self, point: Point) -> float:
        if self.bold:
            return max(norm(point.x), 1.0) / (norm(point.gradient) or inf)
        return stable_learning_rate(self.objective, point.x)

    def reset(self) -> bool:
        """Noise looks like curvature, and makes the rate so low that noise hides every gain."""
        again, self.bold = self.derived and not self.bold, True
        return again

    def coast(self, point: Point, step: Vector, velocity: Vector) -> Point:
        """Take the step and keep the velocity, except in variables that a bound has stopped."""
        new = self.evaluate(point.x + step)
        if (box := self.objective.box) is not None:
            velocity = velocity * ~box.blocks(new.x, velocity)
        self.velocity = velocity
        return new

    def step(self, point: Point) -> Point | None:
        if not self.derived:
            return self.move(point)
        self.rate = self.rate or self.first_rate(point)
        cut = 2
        for _ in range(ATTEMPTS):
            coasting = self.velocity is not None
            new = self.move(point)
            if new.value < point.value:
                self.rate, self.bold = self.rate * GROWTH, False
                return new
            self.velocity = None
            if not coasting:
                if (new.x == point.x).all():
                    break
                self.rate, cut = self.rate / cut, 2 * cut
        self.rate = 0.0
        return None


class _Coasting(RateStepper):
    def __init__(
        self, objective: Objective, rate: float | None, momentum: float, nesterov: bool
    ) -> None:
        super().__init__(objective, rate)
        self.momentum, self.nesterov = momentum, nesterov

    def move(self, point: Point) -> Point:
        push = point.gradient * -self.rate
        velocity = push if self.velocity is None else push + self.momentum * self.velocity
        step = push + self.momentum * velocity if self.nesterov else velocity
        return self.coast(point, step, velocity)
