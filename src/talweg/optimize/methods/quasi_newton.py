"""BFGS and L-BFGS (Nocedal and Wright 2006, chapters 6 and 7).

Both skip a step along which the function did not curve upward.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg.optimize import kernels
from talweg.optimize.bounds import Mask
from talweg.optimize.method import Point, Stepper, check_count, check_matrices
from talweg.optimize.methods.steepest_descent import LineMethod, LineStepper
from talweg.optimize.objective import Matrix, Objective, Vector

BOLDNESS = 2  # the first step meets the largest curvatures, so H would start too small
NO_FACTOR = np.empty((0, 0))


@dataclass(frozen=True)
class BFGS(LineMethod):
    """BFGS: search along d = −Hg, where H learns the inverse Hessian from each step.

    `line_search` is "wolfe", "backtracking", "brent" or "golden". W variables need W² numbers.
    """

    name = "bfgs"
    max_iter = 2000
    window = 3

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Dense(objective, self.line_search)


@dataclass(frozen=True)
class LBFGS(BFGS):
    """Limited-memory BFGS: H is implied by the last `memory` steps, and never formed.

    `line_search` is "wolfe", "backtracking", "brent" or "golden".
    """

    memory: int = 20

    name = "lbfgs"
    max_iter = 5000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("memory", self.memory, 1)

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return LimitedStepper(objective, self.line_search, self.memory)


class _Learning(LineStepper):
    base: Vector | None = None

    @abstractmethod
    def forget(self, size: int) -> None: ...

    @abstractmethod
    def learn(self, point: Point, direction: Vector) -> float:
        """Fill in `direction`, and return the step to try first."""

    @abstractmethod
    def direction_of(self, free: Mask, gradient: Vector) -> Vector:
        """The quasi-Newton direction when only the `free` variables move."""

    def reset(self) -> bool:
        self.base = None
        return super().reset()

    def turn(self, last: Point, point: Point) -> tuple[Vector, float]:
        box, size = self.objective.box, point.x.size
        if self.base is None:
            self.base = kernels.new_base(last)
            self.forget(size)
        direction = np.empty(size)
        step = self.learn(point, direction)
        if box is None:
            return direction, step
        # A base beyond a bound would put a move of held variables into the next pair.
        if (box.project(self.base[:size]) != self.base[:size]).any():
            self.base = kernels.new_base(point)
        return self.keep_inside(point, direction, self.direction_of), step


class _Dense(_Learning):
    def start(self, x: Vector) -> Point:
        check_matrices(BFGS.name, x.size, count=1)
        return super().start(x)

    def forget(self, size: int) -> None:
        self.inverse = np.diag(np.full(size, BOLDNESS * self.length))
        self.scratch = np.empty(3 * size)

    def learn(self, point: Point, direction: Vector) -> float:
        kernels.dense_direction[None](*point, self.base, self.inverse, self.scratch, direction)
        return 1.0

    def direction_of(self, free: Mask, gradient: Vector) -> Vector:
        # Add the forces with which the bounds hold their variables still.
        direction, columns = self.inverse @ -(gradient * free), self.inverse[:, ~free]
        forces = np.linalg.lstsq(columns[~free], direction[~free])[0]
        return (direction - columns @ forces) * free


class LimitedStepper(_Learning):
    """`factor` is the Cholesky factor of a first guess at the Hessian, if there is one."""

    def __init__(
        self, objective: Objective, line_search: str, memory: int, factor: Matrix = NO_FACTOR
    ) -> None:
        super().__init__(objective, line_search)
        self.memory, self.factor = memory, factor

    def forget(self, size: int) -> None:
        self.pairs, self.count = kernels.empty_pairs(self.memory, size), 0

    def learn(self, point: Point, direction: Vector) -> float:
        self.count = kernels.limited_direction[None](
            *point, self.base, self.pairs, self.count, self.factor, direction
        )
        return 1.0 if self.count or self.factor.size else self.length

    def direction_of(self, free: Mask, gradient: Vector) -> Vector:
        direction, parts = np.empty(free.size), np.empty_like(self.pairs)
        if not kernels.free_direction[None](
            gradient, free, self.pairs, self.count, parts, direction
        ):
            direction *= self.length if self.count else 1.0
        return direction


def correct(objective: Objective, last: Point, x: Vector, factor: Matrix, count: int) -> Point:
    """Follow the step from `last` to `x` with `count` steps of L-BFGS, starting from `factor`."""
    stepper = LimitedStepper(objective, "wolfe", count, factor)
    point = stepper.start(x)
    stepper.last = last
    for _ in range(count):
        better = stepper.step(point)
        if better is None or not better.value < point.value:
            break
        point = better
    return point
