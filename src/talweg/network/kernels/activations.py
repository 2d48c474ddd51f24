"""Activation functions with their first and second derivatives."""

import math

from talweg.compiled.elementary import exp, expm1, sine_of_turns
from talweg.compiled.jit import inlined
from talweg.compiled.simd import Vec, at_least, vec, where

ACTIVATIONS = ("identity", "tanh", "logistic", "relu", "silu", "sine")
IDENTITY, TANH, LOGISTIC, RELU, SILU, SINE = range(len(ACTIVATIONS))


@inlined
def logistic(z: Vec) -> Vec:
    return 1.0 / (1.0 + exp(-z))


@inlined
def activate(kind: int, z: Vec) -> tuple[Vec, Vec, Vec]:
    """f(z), f′(z) and f″(z). The compiler drops what the caller does not use."""
    zero = vec(0.0, z)
    if kind == TANH:
        excess = expm1(z + z)
        value = excess / (excess + 2.0)
        slope = 1.0 - value * value
        return value, slope, -2.0 * value * slope
    if kind == RELU:
        return at_least(z, 0.0), where(z > 0.0, 1.0, zero), zero
    if kind == IDENTITY:
        return z, vec(1.0, z), zero
    if kind == SINE:
        turns = z * (1 / math.tau)
        value = sine_of_turns(turns)
        return value, sine_of_turns(turns + 0.25), -value
    gate = logistic(z)
    slope = gate - gate * gate
    bend = slope * (1.0 - 2.0 * gate)
    if kind == LOGISTIC:
        return gate, slope, bend
    return z * gate, gate + z * slope, 2.0 * slope + z * bend
