"""Stochastic gradient descent (Robbins and Monro 1951), with momentum."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from talweg.optimize.derivatives.spectrum import largest_stable_rate, stable_learning_rate
from talweg.optimize.method import check_momentum
from talweg.optimize.minibatch.epochs import MiniBatchMethod
from talweg.optimize.minibatch.rules import rule
from talweg.optimize.objective import MiniBatches, Vector


class SGDState(NamedTuple):
    velocity: Any
    momentum: float
    nesterov: bool


@dataclass(frozen=True)
class SGD(MiniBatchMethod):
    """Δw = −ηg + μΔw(previous), for the mean gradient g of a batch.

    With no learning rate, a stable one is derived from the largest curvature, and the momentum
    defaults to 0.9. With a given rate it defaults to 0.
    """

    momentum: float | None = None
    nesterov: bool = False

    name = "sgd"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_momentum(self._momentum)

    @property
    def _momentum(self) -> float:
        if self.momentum is not None:
            return self.momentum
        return 0.0 if self.learning_rate else 0.9

    def new_state(self, objective: MiniBatches, size: int) -> SGDState:
        return SGDState(np.zeros(size, objective.dtype), float(self._momentum), bool(self.nesterov))

    def default_rate(self, objective: Any, x: Vector, batch_size: int) -> float:
        # Momentum adds up the noise of 1 / (1 − μ) batches, which small ones must pay for.
        return stable_learning_rate(objective, x) / (1 + 4 / (batch_size * (1 - self._momentum)))

    def largest_stable_rate(self, lambda_max: float) -> float:
        return largest_stable_rate(lambda_max, self._momentum, self.nesterov)


@rule(SGDState)
def _update(state: SGDState, x: Any, gradient: Any, rate: float) -> None:
    real, velocity = x.dtype.type, state.velocity
    momentum, step = real(state.momentum), real(rate)
    for i in range(len(x)):
        descent = step * gradient[i]
        velocity[i] = momentum * velocity[i] - descent
        x[i] += momentum * velocity[i] - descent if state.nesterov else velocity[i]
