"""Resilient propagation, in the form iRprop+ (Igel and Hüsken 2000)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg.optimize.bounds import projected_gradient
from talweg.optimize.method import Method, Point, Stepper, check_positive
from talweg.optimize.objective import Objective, Vector

GROW, SHRINK = 1.2, 0.5  # the published factors, to which results are not sensitive


@dataclass(frozen=True)
class Rprop(Method):
    """Rprop: each weight steps against the sign of its gradient, by a length of its own.

    A length starts at `first_step`, grows by a fifth up to `largest_step` while the sign holds,
    and is halved when it flips. If the value also rose, that weight's last step is undone.
    """

    first_step: float = 0.01
    largest_step: float = 50.0

    name = "rprop"
    monotone = False
    takes_bounds = True
    max_iter = 5000
    patience = 100

    def __post_init__(self) -> None:
        check_positive("first_step", self.first_step)
        check_positive("largest_step", self.largest_step)

    def stepper(self, objective: Objective, max_iter: int, rng: Any) -> Stepper:
        return _Resilient(objective, self)


class _Resilient(Stepper):
    def __init__(self, objective: Objective, method: Rprop) -> None:
        super().__init__(objective)
        self.largest = method.largest_step
        # Numbers stand for vectors until the first step.
        self.lengths: Any = method.first_step
        self.signs: Any = 0.0
        self.taken: Any = 0.0
        self.rose = False

    def step(self, point: Point) -> Point:
        signs: Vector = np.sign(projected_gradient(self.objective.box, point.x, point.gradient))
        agreement = signs * self.signs
        flipped = agreement < 0
        factors = np.where(flipped, SHRINK, 1 + (GROW - 1) * agreement)
        self.lengths = np.minimum(self.lengths * factors, self.largest)
        signs[flipped] = 0
        taken = signs * self.lengths
        if self.rose:
            taken -= flipped * self.taken
        new = self.evaluate(point.x - taken)
        if self.objective.box is not None:
            taken = point.x - new.x
        self.signs, self.taken, self.rose = signs, taken, new.value > point.value
        return new

    def reset(self) -> bool:
        self.lengths, self.signs = self.lengths / 10, 0.0
        return True
