"""Levenberg-Marquardt (Moré 1978, with the damping update of Nielsen 1999)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg.optimize.method import Method, Point, Stepper
from talweg.optimize.objective import GaussNewton, Objective, Vector


@dataclass(frozen=True)
class LevenbergMarquardt(Method):
    """Levenberg-Marquardt: solve (JᵀJ + λD)Δw = −Jᵀr, and adapt λ by the gain ratio."""

    name = "lm"
    needs = (GaussNewton,)
    max_iter = 1000
    patience = 10
    window = 2

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Damped(objective)


class _Damped(Stepper):
    damping = 1e-2

    def start(self, x: Vector) -> Point:
        value, gradient, self.matrix = self.objective.gauss_newton(x)
        return Point(x, value, gradient)

    def step(self, point: Point) -> Point | None:
        scale = np.full(point.x.size, self.matrix.diagonal().mean())
        for attempt in range(1, 13):
            try:
                step = np.linalg.solve(self.matrix + np.diag(self.damping * scale), -point.gradient)
            except np.linalg.LinAlgError:
                return None
            promised = step.dot(self.damping * scale * step - point.gradient) / 2
            ratio = (point.value - self.objective.value(point.x + step)) / promised
            if promised > 0 and ratio > 1e-4:
                self.damping = max(self.damping * max(1 / 3, 1 - (2 * ratio - 1) ** 3), 1e-12)
                return self.start(point.x + step)
            self.damping *= 2**attempt
        self.damping = 1e-2
        return None
