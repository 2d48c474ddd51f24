"""When a run ends, and what it says about it."""

from dataclasses import dataclass
from enum import Enum
from math import inf, isnan, sqrt
from numbers import Real
from typing import NamedTuple

import numpy as np

from talweg.optimize.bounds import project, projected_gradient
from talweg.optimize.derivatives.spectrum import largest_curvature, probe_direction
from talweg.optimize.method import Method, Point, check_count
from talweg.optimize.objective import Objective, Vector, norm

DEFAULT_TOL = 1e-12
ROUNDING = 4  # values this many epsilons apart cannot be told apart
BOTTOMLESS = -1e100  # far from overflow even when squared
FAR = 1e30  # No minimum is looked for beyond so many times the size of the start.


@dataclass(frozen=True)
class Stopping:
    """The limits of a run. None stands for the method's default.

    A run has converged when several iterations in a row each change the value by less than `tol`
    of both the value itself and its fall since the start. Where the minimum is zero that never
    happens, so changes below `tol`² of the fall also count, if x has all but stopped
    moving. `tol=0` turns these tests off.
    """

    max_iter: int | None = None
    tol: float | None = None
    target: float | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter, 0)
        if self.patience is not None:
            check_count("patience", self.patience, 1)
        if self.tol is not None:
            check_tol(self.tol)
        if self.target is not None and (not isinstance(self.target, Real) or isnan(self.target)):
            raise ValueError(f"target must be a number, not {self.target!r}.")


def check_tol(tol: float) -> None:
    if not (isinstance(tol, float | Real) and 0 <= tol < inf):
        raise ValueError(f"tol must be zero or a positive number, not {tol!r}.")


class Reason(Enum):
    CONVERGED = "converged"
    TARGET = "target"
    VALIDATION = "validation"
    MAX_ITER = "max_iter"
    CALLBACK = "callback"
    STALLED = "stalled"
    FLAT = "flat"
    DIVERGED = "diverged"
    UNBOUNDED = "unbounded"
    NOT_FINITE = "not_finite"


class Stop(NamedTuple):
    reason: Reason
    success: bool
    message: str


class Halt(Exception):
    """Raised in a stepper or a callback, it ends the run."""

    def __init__(self, reason: Reason, message: str) -> None:
        success = reason in (Reason.CONVERGED, Reason.TARGET, Reason.VALIDATION)
        self.stop = Stop(reason, success, message)


def has_settled(first: Point, last: Point, new: Point, tol: float, epsilon: float) -> str | None:
    """Why the step from `last` to `new` counts toward convergence, or None if it does not."""
    change, size, fall = abs(new.value - last.value), abs(new.value), abs(first.value - new.value)
    step = new.x - last.x
    if new.gradient is not None:
        # Equal values on the two sides of a valley are not its floor.
        change = max(change, abs(new.gradient.dot(step)))
    threshold = max(tol * min(size, fall), ROUNDING * epsilon * size)
    if change <= threshold:
        return f"the value changed by {change:.3g}, within {threshold:.3g}"
    moved, threshold = norm(step), tol ** (2 / 3) * max(norm(new.x), norm(new.x - first.x))
    if change <= tol * tol * fall and moved <= threshold:
        return f"x moved by {moved:.3g}, within {threshold:.3g}"
    return None


def is_steep(objective: Objective, point: Point, tol: float) -> bool:
    """Whether the gradient is far more than is usual where a smooth value changes by `tol`."""
    x, value, gradient = point
    if gradient is None:
        return False
    slope = norm(projected_gradient(objective.box, x, gradient))
    return slope * norm(x) > 1e3 * sqrt(tol) * abs(value)


def judge_dead_end(objective: Objective, point: Point, tol: float) -> Halt:
    """Tell a minimum that rounding hides from a kink, noise or a wrong gradient.

    One more gradient, a short way downhill, gives the curvature and so the distance left.
    """
    x, gradient = point.x, point.gradient
    if gradient is None:
        gradient = objective.value_and_gradient(x)[1]
    box, sizes = objective.box, objective.sizes(x)
    # A variable that only rounding keeps from its bound counts as being on it.
    nearly = project(box, x - 100 * objective.epsilon * sizes * np.sign(gradient))
    gradient = projected_gradient(box, nearly, gradient)
    if not gradient.any():
        within = "" if box is None else " wherever the bounds leave room"
        return Halt(Reason.CONVERGED, f"Converged: the gradient is zero{within}.")
    slope, reach = norm(sizes * gradient), objective.epsilon ** (1 / 3)
    if 0 < slope < inf:
        downhill = sizes * (sizes * gradient / -slope)
        reach = reach if box is None else min(reach, box.room(x, downhill))
        probe = project(box, x + reach * downhill)
        rise = objective.value_and_gradient(probe)[1].dot(downhill) + slope
        distance = reach * slope / rise if rise > 0 else inf
        gain = slope * distance / 2
        threshold = max(tol, 100 * objective.epsilon) * abs(point.value)
        if gain <= threshold:
            message = f"Converged: the value can fall by about {gain:.3g}, within {threshold:.3g}."
            return Halt(Reason.CONVERGED, message)
        # Across a kink the slope only changes sign, which puts the distance near reach / 2.
        if distance <= reach / 30:
            message = f"Converged: x is off by a relative {distance:.3g}, within {reach / 30:.3g}."
            return Halt(Reason.CONVERGED, message)
    return Halt(
        Reason.STALLED,
        f"Stalled: no step lowers the value {point.value:.6g}, although the gradient has length "
        f"{norm(gradient):.3g}. There may be a kink, an edge or noise here, or a wrong gradient.",
    )


def judge_plateau(objective: Objective, point: Point) -> Stop | None:
    """A failure if no variable has an effect near `point`, where every run seems to converge."""
    (x, value, _), box = point, objective.box
    if box is not None and (box.low == box.high).all():
        return None
    direction = objective.sizes(x) * probe_direction(x.size) * sqrt(x.size)
    rounding = 100 * objective.epsilon * abs(value)
    for power in 1 / 4, 1 / 8, 1 / 16:
        rises = []
        for side in 1, -1:
            moved = project(box, x + side * objective.epsilon**power * direction)
            if (moved != x).any():
                rises.append(objective.value(moved) - value)
                # Farther off, a change on one side alone may be the edge of the plateau.
                if power == 1 / 4 and not abs(rises[-1]) <= rounding:
                    return None
        if not any(rise <= rounding for rise in rises):
            return None
    message = (
        f"Flat: no variable has any effect on the value {value:.6g} here, so this may be a "
        "plateau and not a minimum. Try another start."
    )
    return Stop(Reason.FLAT, False, message)


def out_of_iterations(values: list[float]) -> Halt:
    count, halfway = len(values) - 1, values[len(values) // 2]
    message = f"Reached the limit of {count} iterations (max_iter) at the value {values[-1]:.6g}."
    if values[-1] < 0 < 0.9 * (values[0] - halfway) < halfway - values[-1]:
        message += " Its fall has not slowed: the function may be unbounded and fall for ever."
    return Halt(Reason.MAX_ITER, message)


def unbounded(value: float, x: Vector) -> Halt:
    return Halt(
        Reason.UNBOUNDED,
        f"Unbounded: the function falls for ever. It is {value:.3g} at a distance of "
        f"{norm(x):.3g} and has no minimum in sight.",
    )


def diverged(objective: Objective, method: Method, lowest: Point, value: float) -> Halt:
    message = f"Diverged: the value went from {lowest.value:.6g} to {value:.3g}."
    if (rate := getattr(method, "learning_rate", None)) is not None:
        lambda_max = largest_curvature(objective, lowest.x, products=20)
        if 0 < lambda_max < inf and (limit := method.largest_stable_rate(lambda_max)):
            message += (
                f" The learning rate is {rate:.3g}; the largest stable rate at the best point is "
                f"about {limit:.3g}."
            )
        else:
            message += f" Try a learning rate below {rate:.3g}."
    return Halt(Reason.DIVERGED, message)
