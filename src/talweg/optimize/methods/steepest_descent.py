"""Methods that pair a direction with a search along it, and steepest descent, the simplest."""

from abc import abstractmethod
from dataclasses import dataclass
from math import inf, sqrt
from typing import Any

from talweg.optimize.line_search.by_values import NARROWINGS, Probes, bracket_ahead
from talweg.optimize.line_search.wolfe import wolfe
from talweg.optimize.method import Method, Point, Stepper, check_choice
from talweg.optimize.objective import Objective, Vector
from talweg.optimize.stopping import FAR, ROUNDING, norm, unbounded

WIDTH = 1e-6  # of the final bracket, relative to the step
SHRINKS = 11  # each harder than the last: 1e-28 in all


@dataclass(frozen=True)
class LineMethod(Method):
    """`line_search` is "wolfe", which uses slopes, or "brent" or "golden", which use values."""

    line_search: str = "wolfe"

    def __post_init__(self) -> None:
        check_choice("line_search", self.line_search, ("wolfe", *NARROWINGS))


class Line:
    """The objective as a function of the step length from a point."""

    def __init__(self, objective: Objective, origin: Vector, direction: Vector) -> None:
        self.objective, self.origin, self.direction = objective, origin, direction
        self.step = 0.0

    def value(self, step: float) -> float:
        return self.objective.value(self.origin + step * self.direction)

    def value_and_slope(self, step: float) -> tuple[float, float]:
        x = self.origin + (self.direction if step == 1 else step * self.direction)
        value, gradient = self.objective.value_and_gradient(x)
        self.step, self.latest = step, Point(x, value, gradient)
        return value, float(gradient.dot(self.direction))

    def point(self, step: float) -> Point:
        if step != self.step:
            self.value_and_slope(step)
        return self.latest


class LineStepper(Stepper):
    """Subclasses give the direction. The first one, and the first after a failure, is −g."""

    flatness = 0.9  # of the first slope, that the Wolfe search may leave
    # The last search: where it began, its direction, its first slope and the step that it took.
    last: Point | None = None
    direction: Vector
    slope: float
    length: float

    def __init__(self, objective: Objective, line_search: str) -> None:
        super().__init__(objective)
        self.narrow = NARROWINGS.get(line_search)

    @abstractmethod
    def turn(self, last: Point, point: Point) -> tuple[Vector, float | None]:
        """The next direction, and the step to try first if the method knows one."""

    def start(self, x: Vector) -> Point:
        self.reset()  # differences between two objectives' gradients say nothing about curvature
        self.farthest = FAR * max(norm(x), 1.0)
        return super().start(x)

    def reset(self) -> bool:
        had_memory, self.last = self.last is not None, None
        return had_memory

    def step(self, point: Point) -> Point | None:
        step: float | None
        if self.last is None:
            direction, step = -point.gradient, 1 / (norm(point.gradient) or inf)
        else:
            direction, step = self.turn(self.last, point)
        slope = float(point.gradient.dot(direction))
        if not -inf < slope < 0:
            return None
        if step is None:
            step = self.length * self.slope / slope  # expect the same fall as last time
        line = Line(self.objective, point.x, direction)
        length = self._search(line, point.value, slope, step) if 0 < step < inf else 0.0
        if not length:
            return None
        self.last, self.direction, self.length, self.slope = point, direction, length, slope
        new = line.point(length)
        if length > sqrt(FAR) * step and new.value < point.value and norm(new.x) > self.farthest:
            raise unbounded(new.value, new.x)
        return new

    def _search(self, line: Line, value: float, slope: float, step: float) -> float:
        """The step length, or zero if nothing lower was found."""
        if self.narrow is None:
            rounding = ROUNDING * self.objective.epsilon * abs(value)
            return wolfe(line.value_and_slope, value, slope, step, self.flatness, rounding)
        probes = Probes(line.value)
        probes.values[0.0] = value
        if bracket := bracket_ahead(probes, 0.0, step, SHRINKS):
            self.narrow(probes, bracket, max(WIDTH, sqrt(self.objective.epsilon)) * bracket[1])
        return probes.best()


@dataclass(frozen=True)
class SteepestDescent(LineMethod):
    """Steepest descent: go to the minimum along d = −g.

    `line_search` is "brent" or "golden", which use values alone, or "wolfe".
    """

    line_search: str = "brent"

    name = "steepest"
    max_iter = 5000
    patience = 200

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Steepest(objective, self.line_search)


class _Steepest(LineStepper):
    flatness = 0.1

    def turn(self, last: Point, point: Point) -> tuple[Vector, float]:
        return -point.gradient, self.length
