"""Quickprop (Fahlman 1988).

Its weights move independently, which can send it uphill. With a derived learning rate such a step
is replaced by one of gradient descent; with a given rate the rule is Fahlman's alone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg.optimize.method import Point, Stepper, check_positive
from talweg.optimize.methods.gradient_descent import GradientDescent, RateStepper
from talweg.optimize.objective import Objective, Vector


@dataclass(frozen=True)
class Quickprop(GradientDescent):
    """Quickprop: each weight jumps to the minimum of the parabola through its last two slopes.

    Δw(t) = Δw(t−1) g(t) / (g(t−1) − g(t)), at most `growth` times the last step. −ηg is added
    unless the slope has changed sign; `learning_rate` is η, or None to derive it.
    """

    growth: float = 1.75

    name = "quickprop"
    max_iter = 5000
    patience = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("growth", self.growth)

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Quick(objective, self.learning_rate, self.growth)


class _Quick(RateStepper):
    before: Vector

    def __init__(self, objective: Objective, rate: float | None, growth: float) -> None:
        super().__init__(objective, rate)
        self.growth = growth

    def move(self, point: Point) -> Point:
        gradient, last = point.gradient, self.velocity
        step = gradient * -self.rate
        if last is not None:
            along = gradient * last
            # A slope that has not flattened puts the parabola's minimum at infinity.
            flattening = np.maximum(along - self.before * last, 0.0)
            factor = np.fmax(np.fmin(-along / flattening, self.growth), -1.0)
            step = step * (along <= 0) + factor * last * (along != 0)
        self.before = gradient
        return self.coast(point, step, step)
