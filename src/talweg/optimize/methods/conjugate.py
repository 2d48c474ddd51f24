"""Conjugate gradients, with a line search or with the scaling of Møller 1993.

Unlike Møller's, our damping starts at zero, so that it takes the scale of the objective.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, sqrt
from typing import Any

from talweg.optimize.method import Method, Point, Stepper, check_choice
from talweg.optimize.methods.steepest_descent import LineMethod, LineStepper
from talweg.optimize.objective import Objective, Vector, norm
from talweg.optimize.stopping import ROUNDING

Beta = Callable[[Vector, Vector, Vector], float]
# A direction with less than this share of the slope along −g is not worth a search.
DOWNHILL = 0.01
OVERLAP = 0.2  # Conjugacy is lost when successive gradients overlap by more (Powell 1977).
RETRIES = 40  # each at least halves the step


def polak_ribiere(gradient: Vector, before: Vector, direction: Vector) -> float:
    return max(gradient.dot(gradient - before) / before.dot(before), 0.0)


def fletcher_reeves(gradient: Vector, before: Vector, direction: Vector) -> float:
    return gradient.dot(gradient) / before.dot(before)


def hestenes_stiefel(gradient: Vector, before: Vector, direction: Vector) -> float:
    change = gradient - before
    return gradient.dot(change) / direction.dot(change)


BETAS: dict[str, Beta] = {
    "polak-ribiere": polak_ribiere,
    "fletcher-reeves": fletcher_reeves,
    "hestenes-stiefel": hestenes_stiefel,
}


def conjugate(beta: Beta, gradient: Vector, before: Vector, direction: Vector) -> Vector:
    """−g + βd, or −g if conjugacy is lost or that is not clearly downhill."""
    if abs(gradient.dot(before)) > OVERLAP * gradient.dot(gradient):
        return -gradient
    turned = beta(gradient, before, direction) * direction - gradient
    return turned if gradient.dot(turned) < -DOWNHILL * gradient.dot(gradient) else -gradient


@dataclass(frozen=True)
class ConjugateGradient(LineMethod):
    """Conjugate gradients: search along d = −g + βd(previous).

    `line_search` is "wolfe", "backtracking", "brent" or "golden". `beta` is "polak-ribiere"
    (clipped at zero), "fletcher-reeves" or "hestenes-stiefel".
    """

    beta: str = "polak-ribiere"

    name = "cg"
    max_iter = 5000
    patience = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("beta", self.beta, BETAS)

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Conjugate(objective, self.line_search, BETAS[self.beta])


class _Conjugate(LineStepper):
    flatness = 0.2  # directions stay conjugate only after a close search
    daring = 4.0  # At 1, steps could never grow.

    def __init__(self, objective: Objective, line_search: str, beta: Beta) -> None:
        super().__init__(objective, line_search)
        self.beta = beta

    def turn(self, last: Point, point: Point) -> tuple[Vector, None]:
        gradient, before = self.free_gradient(point), self.free_gradient(last)
        if (box := self.objective.box) and box.blocks(point.x, self.direction) @ (
            self.direction != 0
        ):
            return -gradient, None  # the last search ended at a bound, not at a minimum
        return conjugate(self.beta, gradient, before, self.direction), None


@dataclass(frozen=True)
class ScaledConjugateGradient(Method):
    """Scaled conjugate gradients: a damped estimate of the curvature sets the step length."""

    name = "scg"
    max_iter = 5000
    patience = 100

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Scaled(objective)


class _Scaled(Stepper):
    direction: Vector | None = None
    damping = 0.0
    bold = False

    def start(self, x: Vector) -> Point:
        self.direction = None
        return super().start(x)

    def reset(self) -> bool:
        """First forget the direction, and then the curvature too, since noise may be all of it."""
        again, self.bold = not self.bold, self.direction is None
        self.direction, self.damping = None, 0.0
        return again

    def step(self, point: Point) -> Point | None:
        x, value, gradient = point
        direction = -gradient if self.direction is None else self.direction
        unit = direction / (norm(direction) or inf)
        slope = float(gradient.dot(unit))
        if not slope < 0:
            return None
        size = max(norm(x), 1.0)
        nudge = sqrt(self.objective.gradient_epsilon) * size
        ahead = float(self.objective.value_and_gradient(x + nudge * unit)[1].dot(unit))
        curvature = abs(ahead - slope) / nudge
        if self.bold or not 0 < curvature < inf:
            curvature = -slope / size
        for _ in range(RETRIES):
            length = -slope / (curvature + self.damping)
            promised = -slope * length / 2
            if not promised > ROUNDING * self.objective.epsilon * abs(value):
                break
            new = self.evaluate(x + length * unit)
            ratio = (value - new.value) / promised
            if ratio > 0.75:
                self.damping /= 4
            elif not ratio > 0.25:
                self.damping += (curvature + self.damping) * (1 - ratio if ratio > -9 else 10)
            if ratio > 0:
                self.bold = False
                self.direction = conjugate(polak_ribiere, new.gradient, gradient, direction)
                return new
        return None
