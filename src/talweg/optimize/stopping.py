"""When a run ends, and what it says about it."""

from dataclasses import dataclass
from enum import Enum
from math import inf, isnan, sqrt
from numbers import Integral, Real
from typing import NamedTuple

from talweg.optimize.method import Method, Point
from talweg.optimize.objective import Objective, Vector

DEFAULT_TOL = 1e-10
ROUNDING = 4  # values this many epsilons apart cannot be told apart
BOTTOMLESS = -1e100  # far from overflow even when squared
FAR = 1e30  # times the size of the start: no minimum is looked for beyond


@dataclass(frozen=True)
class Stopping:
    """The limits of a run. None stands for the method's default.

    A run has converged when several iterations in a row each change the value by less than `tol`
    of both the value itself and its fall since the start. Where the minimum is zero that never
    happens, so changes below `tol`² of the fall also count, if x moves by less than `tol` of its
    size. `tol=0` turns these tests off.
    """

    max_iter: int | None = None
    tol: float | None = None
    target: float | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        for name, count, least in (("max_iter", self.max_iter, 0), ("patience", self.patience, 1)):
            if count is not None and not (isinstance(count, int | Integral) and count >= least):
                raise ValueError(f"{name} must be a whole number from {least} up, not {count!r}.")
        tol, target = self.tol, self.target
        if tol is not None and not (isinstance(tol, float | Real) and 0 <= tol < inf):
            raise ValueError(f"tol must be zero or a positive number, not {tol!r}.")
        if target is not None and (not isinstance(target, Real) or isnan(target)):
            raise ValueError(f"target must be a number, not {target!r}.")


class Reason(Enum):
    CONVERGED = "converged"
    TARGET = "target"
    VALIDATION = "validation"
    MAX_ITER = "max_iter"
    CALLBACK = "callback"
    STALLED = "stalled"
    DIVERGED = "diverged"
    UNBOUNDED = "unbounded"
    NOT_FINITE = "not_finite"


class Stop(NamedTuple):
    reason: Reason
    success: bool
    message: str


def stop(reason: Reason, message: str) -> Stop:
    return Stop(reason, reason in (Reason.CONVERGED, Reason.TARGET, Reason.VALIDATION), message)


class Halt(Exception):
    """`raise Halt(reason, message)` in a stepper or a callback ends the run."""


def norm(vector: Vector) -> float:
    return sqrt(vector.dot(vector))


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
    moved, threshold = norm(step), tol * max(norm(new.x), norm(new.x - first.x))
    if change <= tol * tol * fall and moved <= threshold:
        return f"x moved by {moved:.3g}, within {threshold:.3g}"
    return None


def judge_dead_end(objective: Objective, point: Point, tol: float) -> Stop:
    """Tell a minimum that rounding hides from a kink, noise or a wrong gradient.

    One more gradient, a short way downhill, gives the curvature and so the distance left.
    """
    x, gradient = point.x, point.gradient
    if gradient is None:
        gradient = objective.value_and_gradient(x)[1]
    if not gradient.any():
        return stop(Reason.CONVERGED, "Converged: the gradient is zero.")
    slope = norm(gradient)
    reach = objective.epsilon ** (1 / 3) * max(norm(x), 1.0)
    if 0 < slope < inf:
        downhill = gradient / -slope
        rise = objective.value_and_gradient(x + reach * downhill)[1].dot(downhill) + slope
        distance = reach * slope / rise if rise > 0 else inf
        gain = slope * distance / 2
        threshold = max(tol, 100 * objective.epsilon) * abs(point.value)
        if gain <= threshold:
            message = f"Converged: the value can fall by about {gain:.3g}, within {threshold:.3g}."
            return stop(Reason.CONVERGED, message)
        # Across a kink the slope only changes sign, which puts the distance near reach / 2.
        if distance <= reach / 30:
            message = f"Converged: x can move by about {distance:.3g}, within {reach / 30:.3g}."
            return stop(Reason.CONVERGED, message)
    return stop(
        Reason.STALLED,
        f"Stalled: no step lowers the value {point.value:.6g}, although the gradient has length "
        f"{slope:.3g}. The function may have a kink, an edge or noise here, or a wrong gradient.",
    )


def unbounded(value: float, x: Vector) -> Stop:
    return stop(
        Reason.UNBOUNDED,
        f"Unbounded: the function falls for ever. It is {value:.3g} at a distance of "
        f"{norm(x):.3g} and has no minimum in sight.",
    )


def diverged(objective: Objective, method: Method, lowest: Point, value: float) -> Stop:
    message = f"Diverged: the value went from {lowest.value:.6g} to {value:.3g}."
    if (rate := getattr(method, "learning_rate", None)) is not None:
        from talweg.optimize.spectrum import largest_curvature

        lambda_max = largest_curvature(objective, lowest.x, products=20)
        if 0 < lambda_max < inf and (limit := method.largest_stable_rate(lambda_max)):
            message += (
                f" The learning rate is {rate:.3g}; the largest stable rate at the best point is "
                f"about {limit:.3g}."
            )
        else:
            message += f" Try a learning rate below {rate:.3g}."
    return stop(Reason.DIVERGED, message)
