"""Newton's method, with a modified Hessian (Nocedal and Wright 2006, section 3.4)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg.optimize.bounds import Mask
from talweg.optimize.derivatives.spectrum import dense_hessian
from talweg.optimize.method import Point, Stepper, check_matrices
from talweg.optimize.methods.steepest_descent import LineMethod, LineStepper
from talweg.optimize.objective import Objective, Vector, norm

FLATTEST = 1e-14  # the least curvature that counts, relative to the largest
ESCAPE = 0.1  # This share of the step goes where the function clearly curves downward.


@dataclass(frozen=True)
class Newton(LineMethod):
    """Newton's method: search along d = −H⁻¹g, trying the whole step first.

    H is the `hess` of `minimize`, or else comes from differences of the gradient. Negative
    eigenvalues count by their size, so that d leads downhill and away from saddles.
    `line_search` is "wolfe", "backtracking", "brent" or "golden".
    """

    name = "newton"
    max_iter = 500
    patience = 10
    window = 2

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Newton(objective, self.line_search)


class _Newton(LineStepper):
    failed = False  # After a failed search, the next one goes along −g.

    def start(self, x: Vector) -> Point:
        check_matrices(Newton.name, x.size, count=4)
        point, self.failed = super().start(x), False
        return point

    def reset(self) -> bool:
        again, self.failed, self.last = not self.failed, True, None
        return again

    def first_turn(self, point: Point) -> tuple[Vector, float]:
        return super().first_turn(point) if self.failed else self.turn(point, point)

    def turn(self, last: Point, point: Point) -> tuple[Vector, float]:
        self.failed, self.hessian = False, dense_hessian(self.objective, point.x, point.gradient)[0]
        if not (np.isfinite(self.hessian).all() and self.hessian.any()):
            return super().first_turn(point)
        direction = self.direction_of(np.full(point.x.size, True), point.gradient)
        return self.keep_inside(point, direction, self.direction_of), 1.0

    def direction_of(self, free: Mask, gradient: Vector) -> Vector:
        direction, hessian = np.zeros(free.size), self.hessian[np.ix_(free, free)]
        if not hessian.any():
            return -gradient * free
        # Equal diagonal entries keep small eigenvalues from being lost among mixed units.
        rows = np.abs(hessian).max(axis=0)
        scale = np.sqrt(
            np.where(rows > 0, np.maximum(np.abs(hessian.diagonal()), 1e-8 * rows), rows.max())
        )
        values, vectors = np.linalg.eigh(hessian / scale / scale[:, None])
        largest = np.abs(values).max()
        step = (gradient[free] / -scale) @ vectors / np.maximum(np.abs(values), FLATTEST * largest)
        if values[0] < -1e-3 * largest:
            step[0] = np.copysign(max(abs(step[0]), ESCAPE * norm(step)), step[0])
        direction[free] = vectors @ step / scale
        return direction
