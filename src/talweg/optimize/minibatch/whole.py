"""Adam's rule on a plain function, where each step has the whole gradient."""

from dataclasses import dataclass
from typing import Any

from talweg.optimize.method import Method, Point, Stepper, offers
from talweg.optimize.methods.gradient_descent import RateStepper
from talweg.optimize.minibatch.epochs import MiniBatchMethod
from talweg.optimize.minibatch.rules import take_step
from talweg.optimize.objective import MiniBatches, Objective


def whole_unless_batched(rule: MiniBatchMethod, objective: Objective) -> Method:
    return rule if offers(objective, MiniBatches) else _Whole(rule, rule.learning_rate)


@dataclass(frozen=True)
class _Whole(Method):
    """An iteration is one step. A rate that is not given adapts as in gradient descent."""

    rule: MiniBatchMethod
    learning_rate: float | None

    name = "adam"
    monotone = False
    takes_bounds = True
    max_iter = 10_000

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Adaptive(objective, self.rule, max_iter)


class _Adaptive(RateStepper):
    state: Any = None
    iteration = 0

    def __init__(self, objective: Objective, rule: MiniBatchMethod, max_iter: int) -> None:
        super().__init__(objective, rule.learning_rate)
        self.rule, self.max_iter = rule, max_iter

    def first_rate(self, point: Point) -> float:
        return 1.0 if self.bold else self.rule.default_rate(self.objective, point.x, 1)

    def step(self, point: Point) -> Point | None:
        self.factor = (
            self.rule.factors(self.iteration, self.max_iter, 1)[0] if self.rule.schedule else 1.0
        )
        self.iteration += 1
        return super().step(point)

    def move(self, point: Point) -> Point:
        x, state = point.x.copy(), self.state or self.rule.new_state(self.objective, point.x.size)
        state.mean[:] = 0.0 if self.velocity is None else -self.velocity
        self.state = state
        take_step[type(state)](state, x, point.gradient.copy(), self.rate * self.factor)
        return self.coast(point, x - point.x, -state.mean) if state.beta_1 else self.evaluate(x)
