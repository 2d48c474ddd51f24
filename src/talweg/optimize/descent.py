"""Methods that pair a direction with a search along it."""

from abc import abstractmethod
from math import inf

from talweg.optimize.line_search import wolfe
from talweg.optimize.method import Point, Stepper
from talweg.optimize.objective import Objective, Vector
from talweg.optimize.stopping import FAR, ROUNDING, norm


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

    flatness = 0.9  # how far the Wolfe search must flatten the slope

    def __init__(self, objective: Objective, line_search: str) -> None:
        super().__init__(objective)
        self.line_search = line_search
        self.last: Point | None = None

    @abstractmethod
    def turn(self, last: Point, point: Point) -> tuple[Vector, float]:
        """The next direction and a first step along it, given that `last` led to `point`."""

    def forget(self) -> None:
        """Drop what `turn` has learned."""

    def start(self, x: Vector) -> Point:
        self.reset()  # differences between two objectives' gradients say nothing about curvature
        return super().start(x)

    def reset(self) -> bool:
        had_memory, self.last = self.last is not None, None
        self.forget()
        return had_memory

    def step(self, point: Point) -> Point | None:
        if self.last is None:
            direction, step = -point.gradient, 1 / (norm(point.gradient) or inf)
        else:
            direction, step = self.turn(self.last, point)
        slope = float(point.gradient.dot(direction))
        if not (-inf < slope < 0 and 0 < step < inf):
            return None
        line = Line(self.objective, point.x, direction)
        rounding = ROUNDING * self.objective.epsilon * abs(point.value)
        longest = FAR * step
        step = wolfe(
            line.value_and_slope, point.value, slope, step, self.flatness, rounding, longest
        )
        if not step:
            return None
        self.last, self.direction, self.length, self.slope = point, direction, step, slope
        return line.point(step)
