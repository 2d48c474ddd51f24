"""Levenberg-Marquardt (Moré 1978), with the damping update of Nielsen 1999.

We depart from the usual scaling by the Jacobian's columns, which lets a parameter with a weak
column run off to where it has no effect. See `_scale`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg.optimize import kernels
from talweg.optimize.method import Method, Point, Stepper, check_count, check_matrices
from talweg.optimize.methods.quasi_newton import LimitedStepper
from talweg.optimize.objective import GaussNewton, Matrix, Objective, Vector
from talweg.optimize.stopping import ROUNDING

ATTEMPTS = 14  # the k-th rejection multiplies the damping by 2ᵏ: 1e31 in all
RESTRAINT = 1e4  # the most that a parameter is damped beyond its own column's size
CHEAP_MATRIX = 50  # weights
DEAR_MATRIX = 250  # weights, from which a matrix costs more gradients than corrections do
MATRICES = 4  # the system, its factor, and the copies made in adding it up or factorizing it


@dataclass(frozen=True)
class LevenbergMarquardt(Method):
    """Levenberg-Marquardt: solve (JᵀJ + λD)Δw = −Jᵀr, and adapt λ by the gain ratio.

    Each step is followed by `corrections` steps of L-BFGS that start from the same factorization
    and need only gradients. By default their number grows with the cost of the matrix: none below
    250 weights or for `least_squares`, and 20 from 600 weights.
    """

    corrections: int | None = None

    name = "lm"
    needs = (GaussNewton,)
    max_iter = 1000
    patience = 10
    window = 2

    def __post_init__(self) -> None:
        if self.corrections is not None:
            check_count("corrections", self.corrections, 0)

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Damped(objective, self.corrections)


def default_corrections(n_weights: int) -> int:
    return min(n_weights // 30, 20) if n_weights >= DEAR_MATRIX else 0


class _Damped(Stepper):
    def __init__(self, objective: Objective, corrections: int | None) -> None:
        super().__init__(objective)
        self.corrections = corrections
        # A guess at a model's parameters may be far off, so begin with care and relax quickly.
        # A network's start is benign, and a slow fall gives early stopping more to choose from.
        self.damping, self.fastest_fall = (1.0, 0.1) if objective.mixed_units else (0.01, 1 / 3)
        self.system_at: Vector | None = None

    def start(self, x: Vector) -> Point:
        check_matrices(LevenbergMarquardt.name, x.size, MATRICES)
        self.factor, self.ones = kernels.empty_factor(x.size), np.ones(x.size)
        if self.corrections is None:
            # The gradient of a user's residuals takes their whole Jacobian.
            self.corrections = 0 if self.objective.mixed_units else default_corrections(x.size)
        # For a tiny system, one call at the trial point costs less than a value and then a matrix.
        self.eager = x.size <= CHEAP_MATRIX and not self.objective.mixed_units
        self.least_damping, self.system_at = self.objective.epsilon / RESTRAINT, None
        return Point(x, *self._system(x)[:2])

    def step(self, point: Point) -> Point | None:
        objective, x, solve = self.objective, point.x, kernels.damped_step[None]
        value, gradient, matrix = self._system(x)
        unit, scale = self._scale(matrix, x)
        damping, rounding = self.damping, ROUNDING * objective.epsilon * abs(value)
        for attempt in range(1, ATTEMPTS + 1):
            if kernels.factorize(matrix, unit * damping, scale, self.factor):
                new = np.empty(x.size)
                promised = solve(x, gradient, self.factor, unit * damping, scale, new)
                if not promised > rounding:
                    break
                lower = self._system(new)[0] if self.eager else objective.value(new)
                if lower < point.value:
                    ratio = min((point.value - lower) / promised, 1.0)
                    damping *= max(self.fastest_fall, 1 - (2 * ratio - 1) ** 3)
                    self.damping = max(damping, self.least_damping)
                    if self.corrections:
                        return self._correct(Point(x, value, gradient), new, self.corrections)
                    return Point(new, lower, None)
            damping *= 2**attempt
        return None

    def reset(self) -> bool:
        """A step that damping alone has collapsed is no sign of convergence."""
        collapsed = self.damping * (RESTRAINT if self.objective.mixed_units else 1) >= 1
        if collapsed:
            self.damping = self.least_damping
        return collapsed

    def _system(self, x: Vector) -> tuple[float, Vector, Matrix]:
        if x is not self.system_at:
            self.system, self.system_at = self.objective.gauss_newton(x), x
        return self.system

    def _scale(self, matrix: Matrix, x: Vector) -> tuple[float, Vector]:
        """D, as a number times a vector.

        Weights in the same units are damped alike. Parameters in different units are damped by
        their relative change, held to between 1 and `RESTRAINT` times their column's size.
        """
        if not self.objective.mixed_units:
            return sum(matrix.diagonal().tolist()) / x.size, self.ones
        columns, squares = matrix.diagonal(), x * x
        relative = (columns * squares).max() / squares
        scale = np.fmin(np.fmax(relative, columns), RESTRAINT * columns)
        return 1.0, np.where(scale > 0, scale, 1.0)

    def _correct(self, last: Point, x: Vector, count: int) -> Point:
        stepper = LimitedStepper(self.objective, "wolfe", count, self.factor)
        point = stepper.start(x)
        stepper.last = last
        for _ in range(count):
            better = stepper.step(point)
            if better is None or not better.value < point.value:
                break
            point = better
        return point
