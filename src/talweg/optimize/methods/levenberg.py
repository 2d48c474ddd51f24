"""Levenberg-Marquardt. An objective with a Jacobian gets the stepper in `trust_region`.

The stepper here needs only JᵀJ, which can be added up over any number of rows. It damps all
variables alike, and updates the damping as in Nielsen 1999.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg.optimize import kernels
from talweg.optimize.method import Method, Point, Stepper, check_count, check_matrices, offers
from talweg.optimize.methods.quasi_newton import correct
from talweg.optimize.methods.trust_region import TrustRegion
from talweg.optimize.objective import GaussNewton, Jacobians, Matrix, Objective, Vector
from talweg.optimize.stopping import ROUNDING

ATTEMPTS = 14  # the k-th rejection multiplies the damping by 2ᵏ: 1e31 in all
FIRST_DAMPING = 0.01  # times the mean of the matrix's diagonal
FASTEST_FALL = 1 / 3  # a slow fall gives early stopping more points to choose from
CHEAP_MATRIX = 50  # variables
DEAR_MATRIX = 250  # variables, from which a matrix costs more gradients than corrections do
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

    def check(self, objective: Objective) -> None:
        if not offers(objective, Jacobians):
            # With Jacobians it needs nothing more, and takes bounds.
            super().check(objective)

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        if offers(objective, Jacobians):
            return TrustRegion(objective, self.corrections or 0)
        return _Damped(objective, self.corrections)


def default_corrections(n_weights: int) -> int:
    return min(n_weights // 30, 20) if n_weights >= DEAR_MATRIX else 0


class _Damped(Stepper):
    def __init__(self, objective: Objective, corrections: int | None) -> None:
        super().__init__(objective)
        self.corrections, self.damping = corrections, FIRST_DAMPING
        self.system_at: Vector | None = None

    def start(self, x: Vector) -> Point:
        check_matrices(LevenbergMarquardt.name, x.size, MATRICES)
        self.factor, self.ones = kernels.empty_factor(x.size), np.ones(x.size)
        if self.corrections is None:
            self.corrections = default_corrections(x.size)
        self.least_damping, self.system_at = self.objective.epsilon / 1e4, None
        return Point(x, *self._system(x)[:2])

    def step(self, point: Point) -> Point | None:
        objective, x, solve = self.objective, point.x, kernels.damped_step[None]
        value, gradient, matrix = self._system(x)
        unit = sum(matrix.diagonal().tolist()) / x.size
        damping, rounding = self.damping, ROUNDING * objective.epsilon * abs(value)
        for attempt in range(1, ATTEMPTS + 1):
            if kernels.factorize(matrix, unit * damping, self.ones, self.factor):
                new = np.empty(x.size)
                promised = solve(x, gradient, self.factor, unit * damping, self.ones, new)
                if not promised > rounding:
                    break
                # For a tiny system, one call costs less than a value and then a matrix.
                lower = self._system(new)[0] if x.size <= CHEAP_MATRIX else objective.value(new)
                if lower < point.value:
                    ratio = min((point.value - lower) / promised, 1.0)
                    damping *= max(FASTEST_FALL, 1 - (2 * ratio - 1) ** 3)
                    self.damping = max(damping, self.least_damping)
                    if self.corrections:
                        last = Point(x, value, gradient)
                        return correct(objective, last, new, self.factor, self.corrections)
                    return Point(new, lower, None)
            damping *= 2**attempt
        return None

    def reset(self) -> bool:
        """A step that damping alone has collapsed is no sign of convergence."""
        collapsed = self.damping >= 1
        if collapsed:
            self.damping = self.least_damping
        return collapsed

    def _system(self, x: Vector) -> tuple[float, Vector, Matrix]:
        if x is not self.system_at:
            self.system, self.system_at = self.objective.gauss_newton(x), x
        return self.system
