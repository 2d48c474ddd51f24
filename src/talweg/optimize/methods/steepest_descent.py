"""Methods that pair a direction with a search along it, and steepest descent, the simplest."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import inf, sqrt
from typing import Any

import numpy as np

from talweg.optimize.bounds import Box, Mask, projected_gradient
from talweg.optimize.line_search.backtracking import backtrack
from talweg.optimize.line_search.by_values import NARROWINGS, Probes, bracket_ahead
from talweg.optimize.line_search.wolfe import wolfe
from talweg.optimize.method import Method, Point, Stepper, check_choice
from talweg.optimize.objective import Objective, Vector, norm
from talweg.optimize.stopping import FAR, ROUNDING, unbounded

WIDTH = 1e-6  # of the final bracket, relative to the step
SHRINKS = 11  # each harder than the last: 1e-28 in all


@dataclass(frozen=True)
class LineMethod(Method):
    """`line_search` is "wolfe", which uses slopes, or one of the searches that use values."""

    line_search: str = "wolfe"

    takes_bounds = True

    def __post_init__(self) -> None:
        check_choice("line_search", self.line_search, ("wolfe", "backtracking", *NARROWINGS))


class Line:
    """The objective as a function of the step length from a point."""

    def __init__(self, objective: Objective, origin: Vector, direction: Vector) -> None:
        self.objective, self.origin, self.direction = objective, origin, direction
        self.step, self.box = 0.0, objective.box
        self.room = inf if self.box is None else self.box.room(origin, direction)

    def place(self, step: float) -> Vector:
        x = self.origin + (self.direction if step == 1 else step * self.direction)
        return x if self.box is None else self.box.project(x)

    def value(self, step: float) -> float:
        return self.objective.value(self.place(step))

    def value_and_slope(self, step: float) -> tuple[float, float]:
        x = self.place(step)
        value, gradient = self.objective.value_and_gradient(x)
        self.step, self.latest = step, Point(x, value, gradient)
        return value, float(gradient.dot(self.direction))

    def point(self, step: float) -> Point:
        if step != self.step:
            self.value_and_slope(step)
        return self.latest


class LineStepper(Stepper):
    """Subclasses give the direction. The first one, and the first after a failure, is −g."""

    flatness = 0.9  # The Wolfe search may leave this share of the first slope.
    daring = 1.0  # Backtracking starts from this multiple of the expected step.
    # The last search: where it began, its direction, its first slope and the step that it took.
    last: Point | None = None
    direction: Vector
    slope: float
    length: float

    def __init__(self, objective: Objective, line_search: str) -> None:
        super().__init__(objective)
        self.line_search = line_search

    @abstractmethod
    def turn(self, last: Point, point: Point) -> tuple[Vector, float | None]:
        """The next direction, and the step to try first if the method knows one."""

    def first_turn(self, point: Point) -> tuple[Vector, float]:
        """Downhill, by a length of one. Bounds on all sides make a step as long as x safe."""
        direction, length = -self.free_gradient(point), 1.0
        if (box := self.objective.box) is not None:
            diagonal = norm((box.high - box.low)[direction != 0])
            length = min(diagonal, max(norm(point.x), 1.0)) if diagonal < inf else length
        return direction, length / (norm(direction) or inf)

    def keep_inside(
        self, point: Point, direction: Vector, direction_of: Callable[[Mask, Vector], Vector]
    ) -> Vector:
        """Hold the variables that the gradient or the direction presses against a bound.

        `direction_of(free, gradient)` gives the direction when only the free variables move.
        """
        if (box := self.objective.box) is not None:
            held = box.blocks(point.x, -point.gradient)
            if held.any():
                direction = direction_of(~held, point.gradient)
            while (pressed := box.blocks(point.x, direction) & ~held).any():
                held |= pressed
                direction = direction_of(~held, point.gradient)
        return direction

    def start(self, x: Vector) -> Point:
        self.reset()  # differences between two objectives' gradients say nothing about curvature
        self.farthest = FAR * max(norm(x), 1.0)
        return super().start(x)

    def reset(self) -> bool:
        had_memory, self.last = self.last is not None, None
        return had_memory

    def free_gradient(self, point: Point) -> Vector:
        return projected_gradient(self.objective.box, point.x, point.gradient)

    def step(self, point: Point) -> Point | None:
        step: float | None
        box = self.objective.box
        direction, step = (
            self.first_turn(point) if self.last is None else self.turn(self.last, point)
        )
        slope = float(point.gradient.dot(direction))
        if not -inf < slope < 0:
            return None
        if step is None:
            step = self.length * self.slope / slope  # expect the same fall as last time
        if box is not None and 0 < step < inf:
            direction = _bend(box, point, direction, step)
            slope = float(point.gradient.dot(direction))
        line = Line(self.objective, point.x, direction)
        if line.room < step * (1 + 1e-9):
            step = line.room
        length = self._search(line, point.value, slope, step) if slope < 0 < step < inf else 0.0
        if not length:
            return None
        self.last, self.direction, self.length, self.slope = point, direction, length, slope
        new = line.point(length)
        if length > sqrt(FAR) * step and new.value < point.value and norm(new.x) > self.farthest:
            raise unbounded(new.value, new.x)
        return new

    def _search(self, line: Line, value: float, slope: float, step: float) -> float:
        """The step length, or zero if nothing lower was found."""
        rounding = ROUNDING * self.objective.epsilon * abs(value)
        if self.line_search == "backtracking":
            return backtrack(line.value, value, slope, min(self.daring * step, line.room), rounding)
        if self.line_search == "wolfe":
            return wolfe(
                line.value_and_slope, value, slope, step, self.flatness, rounding, line.room
            )
        inside = Probes(line.value)
        probes = Probes(lambda length: inside(min(length, line.room)))
        probes.values[0.0] = value
        if bracket := bracket_ahead(probes, 0.0, step, SHRINKS):
            NARROWINGS[self.line_search](
                probes, bracket, max(WIDTH, sqrt(self.objective.epsilon)) * bracket[1]
            )
        return min(probes.best(), line.room)


def _bend(box: Box, point: Point, direction: Vector, step: float) -> Vector:
    """Aim at the projection of where the step leads, so that many bounds can be met at once.

    If that is not clearly downhill, keep the direction, and let the first bound end the search.
    """
    x, _, gradient = point
    aim = x + step * direction
    outside = (inside := box.project(aim)) != aim
    if not outside.any():
        return direction
    bent = np.where(outside, (inside - x) / step, direction)
    straight = np.where(box.blocks(x, direction), 0.0, direction)
    share = min(box.room(x, straight) / step, 1.0)
    return bent if gradient.dot(bent) <= min(share * gradient.dot(straight), 0) else straight


@dataclass(frozen=True)
class SteepestDescent(LineMethod):
    """Steepest descent: go to the minimum along d = −g.

    `line_search` is "brent" or "golden", which use values alone, or "wolfe". "backtracking" takes
    the first step that falls enough.
    """

    line_search: str = "brent"

    name = "steepest"
    max_iter = 5000
    patience = 200

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Steepest(objective, self.line_search)


class _Steepest(LineStepper):
    flatness = 0.1
    daring = 2.0  # At 1, steps could never grow.

    def turn(self, last: Point, point: Point) -> tuple[Vector, float]:
        return -self.free_gradient(point), self.length
