"""RMSprop (Tieleman and Hinton 2012)."""

from dataclasses import dataclass

import numpy as np

from talweg.optimize.method import Method, check_positive
from talweg.optimize.minibatch.adam import AdamState
from talweg.optimize.minibatch.epochs import MiniBatchMethod
from talweg.optimize.minibatch.whole import whole_unless_batched
from talweg.optimize.objective import MiniBatches, Objective


@dataclass(frozen=True)
class RMSprop(MiniBatchMethod):
    """Δw = −η g / (√v + ε), for a running mean v of g² that keeps the share `decay` each step."""

    decay: float = 0.9
    epsilon: float = 1e-8

    name = "rmsprop"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("epsilon", self.epsilon)
        if not 0 <= self.decay < 1:
            raise ValueError(f"decay must be at least 0 and below 1, not {self.decay!r}.")

    def new_state(self, objective: MiniBatches, size: int) -> AdamState:
        """Adam's rule without momentum, and after so many steps that it corrects no bias."""
        mean, square = np.zeros((2, size), objective.dtype)
        return AdamState(
            mean, square, np.full(1, 1e18), 0.0, float(self.decay), float(self.epsilon)
        )

    def for_objective(self, objective: Objective) -> Method:
        return whole_unless_batched(self, objective)
