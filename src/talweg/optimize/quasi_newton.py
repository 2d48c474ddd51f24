"""BFGS and L-BFGS (Nocedal and Wright 2006, chapters 6 and 7)."""

from dataclasses import dataclass
from typing import Any

from talweg.optimize.descent import LineStepper
from talweg.optimize.method import Method, Point, Stepper
from talweg.optimize.objective import Objective, Vector


@dataclass(frozen=True)
class LBFGS(Method):
    """Limited-memory BFGS, which keeps the last `memory` steps and changes of the gradient."""

    memory: int = 10
    line_search: str = "wolfe"

    name = "lbfgs"
    max_iter = 2000
    window = 3

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Limited(objective, self.line_search, self.memory)


class _Limited(LineStepper):
    def __init__(self, objective: Objective, line_search: str, memory: int) -> None:
        super().__init__(objective, line_search)
        self.memory = memory

    def forget(self) -> None:
        self.pairs: list[tuple[Vector, Vector, float]] = []

    def turn(self, last: Point, point: Point) -> tuple[Vector, float]:
        s, y = point.x - last.x, point.gradient - last.gradient
        if (sy := s.dot(y)) > 1e-10 * (s.dot(s) * y.dot(y)) ** 0.5:
            self.pairs = [*self.pairs, (s, y, sy)][-self.memory :]
        direction, shares = -point.gradient, []
        if not self.pairs:
            return direction, self.length
        for s, y, sy in reversed(self.pairs):
            shares.append(s.dot(direction) / sy)
            direction -= shares[-1] * y
        _, y, sy = self.pairs[-1]
        direction *= sy / y.dot(y)
        for s, y, sy in self.pairs:
            direction += (shares.pop() - y.dot(direction) / sy) * s
        return direction, 1.0
