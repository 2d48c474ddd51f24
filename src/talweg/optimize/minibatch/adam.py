"""Adam (Kingma and Ba 2015)."""

from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from talweg.compiled.jit import helper
from talweg.compiled.simd import Pointer, pointer
from talweg.optimize.method import Method
from talweg.optimize.minibatch.epochs import MiniBatchMethod
from talweg.optimize.minibatch.rules import rule
from talweg.optimize.minibatch.whole import whole_unless_batched
from talweg.optimize.objective import MiniBatches, Objective


class AdamState(NamedTuple):
    mean: Any
    square: Any
    steps: Any  # one number
    beta_1: float
    beta_2: float
    epsilon: float


@dataclass(frozen=True)
class Adam(MiniBatchMethod):
    """Δw = −η m / (√v + ε), for running means m of the gradient and v of its square."""

    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8

    name = "adam"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 <= self.beta_1 < 1 and 0 <= self.beta_2 < 1 and self.epsilon > 0):
            raise ValueError(
                "beta_1 and beta_2 must be at least 0 and below 1, and epsilon above 0."
            )

    def new_state(self, objective: MiniBatches, size: int) -> Any:
        mean, square = np.zeros((2, size), objective.dtype)
        settings = map(float, (self.beta_1, self.beta_2, self.epsilon))
        return AdamState(mean, square, np.zeros(1), *settings)

    def for_objective(self, objective: Objective) -> Method:
        return whole_unless_batched(self, objective)


@helper
def normalize(state: AdamState, start: int, size: int, gradient: Pointer) -> None:
    """Update the means from `start` on, and replace the gradient by m / (√v + ε)."""
    real = state.mean.dtype.type
    mean, square = pointer(state.mean) + start, pointer(state.square) + start
    fresh_1, fresh_2 = real(1 - state.beta_1), real(1 - state.beta_2)
    root_bias = sqrt(1 - state.beta_2 ** state.steps[0])
    gain, epsilon = (
        real(root_bias / (1 - state.beta_1 ** state.steps[0])),
        real(state.epsilon * root_bias),
    )
    for i in range(size):
        g = gradient[i]
        m = mean[i] + fresh_1 * (g - mean[i])
        v = square[i] + fresh_2 * (g * g - square[i])
        # A dead unit's means would decay into denormal numbers, which are very slow.
        mean[i] = real(0) if abs(m) < real(1e-30) else m
        square[i] = real(0) if v < real(1e-34) else v
        gradient[i] = gain * m / (sqrt(v) + epsilon)


@rule(AdamState)
def _update(state: AdamState, x: Any, gradient: Any, rate: float) -> None:
    state.steps[0] += 1
    normalize(state, 0, len(x), pointer(gradient))
    step = x.dtype.type(rate)
    for i in range(len(x)):
        x[i] -= step * gradient[i]
