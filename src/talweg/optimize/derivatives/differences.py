"""Derivatives by finite differences, with steps that fit the function's scale and precision."""

from collections.abc import Callable
from typing import Any

import numpy as np

from talweg.optimize.objective import Vector

DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
MARGIN = 1e4  # how many times its own error a gradient from forward differences must be
LEGIBLE = 1e4  # how many times rounding a difference must be, or its step is lengthened
Function = Callable[[Vector], Any]  # gives a number or a vector


def typical_sizes(x0: Vector) -> Vector:
    return np.where(x0 == 0, 1.0, np.minimum(np.abs(x0), 1.0))


class Differences:
    """Forward differences while the gradient is large beside their error, then central ones.

    A coordinate's step is relative to its size, or to its size at `x0` when it has shrunk.
    """

    def __init__(self, x0: Vector) -> None:
        self.typical = typical_sizes(x0)
        self.epsilon = DOUBLE
        self.always_central = False
        self.central = True
        self.bend: Any = None  # second derivatives from the last central differences

    def derivative(self, function: Function, x: Vector, centre: Any) -> Any:
        """One row for each coordinate: a gradient, or the transposed Jacobian of residuals."""
        if not self.central:
            steps = self._steps(x, 1 / 2)
            rows = (_shifted(function, x, steps) - centre).T / steps
            if self._forward_will_do(rows, x, centre):
                return rows.T
        rows = self._central(function, x, centre)
        self.central = self.always_central or not self._forward_will_do(rows, x, centre)
        return rows.T

    def _steps(self, x: Vector, power: float) -> Vector:
        steps = self.epsilon**power * np.maximum(np.abs(x), self.typical)
        return (x + steps) - x

    def _central(self, function: Function, x: Vector, centre: Any) -> Any:
        steps = self._steps(x, 1 / 3)
        ahead, behind = _shifted(function, x, steps), _shifted(function, x, -steps)
        rise, fall = (ahead - centre).T, (centre - behind).T
        rows = (rise + fall) / (2 * steps)
        change = np.atleast_2d(np.abs(rise) + np.abs(fall)).max(axis=0)
        lost = (change <= LEGIBLE * DOUBLE * np.abs(centre).max()) & (self.typical < 1)
        if lost.any():
            self.typical[lost] = np.minimum(1e3 * self.typical[lost], 1.0)
            return self._central(function, x, centre)
        first, self.bend = self.bend is None, np.abs(rise - fall) / steps**2
        if first and _is_single(function, x, centre, ahead, rows, steps):
            self.epsilon = SINGLE
            return self._central(function, x, centre)
        if (np.abs(rise + fall) < 2 * DOUBLE ** (1 / 3) * np.abs(rise - fall)).all():
            return np.zeros_like(rows)  # every slope is within the formula's own error
        if not np.isfinite(rows).all():  # beside the edge of the function's domain
            one_sided = np.where(np.isfinite(rise), rise, fall) / steps
            rows = np.where(np.isfinite(rows), rows, one_sided)
        return rows

    def _forward_will_do(self, rows: Any, x: Vector, centre: Any) -> bool:
        steps = self._steps(x, 1 / 2)
        error = self.bend * steps / 2 + np.divide.outer(self.epsilon * np.abs(centre), steps)
        if np.ndim(centre):
            rows, error = centre @ rows, np.abs(centre) @ error
        return bool(MARGIN * (error @ steps) < np.abs(rows) @ steps < np.inf)


def _shifted(function: Function, x: Vector, steps: Vector) -> Any:
    moved, outputs = x.copy(), []
    for i, shifted in enumerate(x + steps):
        moved[i] = shifted
        outputs.append(function(moved))
        moved[i] = x[i]
    return np.array(outputs)


def _is_single(
    function: Function, x: Vector, centre: Any, nearby: Any, rows: Any, steps: Vector
) -> bool:
    """Whether the function works in float32, whatever type it returns.

    Either its outputs have no more digits than that, or it ignores a nudge that should show.
    """
    if (nearby.astype(np.float32) == nearby).all():
        return True
    nudge = 1e-6 * steps
    expected = np.abs(rows @ nudge).max()
    straight = 2 * np.abs(rows * steps).max() > np.abs(nearby - centre).max()
    if not (straight and expected > 100 * DOUBLE * np.abs(centre).max()):
        return False
    return bool(np.abs(function(x + nudge) - centre).max() < expected / 10)
