"""Losses at the output layer of a block, summed over rows with the rows' weights.

`formulas` has a line for each output: the number of its `Formula`, and two parameters.
"""

from enum import IntEnum
from typing import Any

from talweg.compiled.elementary import exp, log1p
from talweg.compiled.jit import helper, inlined
from talweg.compiled.simd import (
    LANES,
    Pointer,
    Vec,
    at_least,
    at_most,
    load,
    sqrt,
    store,
    total,
    vec,
    where,
)
from talweg.network.kernels.activations import logistic
from talweg.network.kernels.block import LINE, Block


class Formula(IntEnum):
    """The loss of an output z for a target t, with r = z − t."""

    SQUARED = 0  # ½r²
    HUBER = 1  # ½r², and linear beyond the first parameter
    LOGISTIC = 2  # the cross-entropy for a t of 0 or 1
    SOFTMAX = 3  # the cross-entropy of all outputs together, for a t that numbers the class
    VARIANCE = 4  # ½(z + t exp(−z)) for a squared error t, so that z is a log variance


SQUARED, HUBER, LOGISTIC, SOFTMAX, VARIANCE = map(int, Formula)
FIELDS = 3  # of a line of `formulas`


@inlined
def _separable(formula: Pointer, z: Vec, target: Vec) -> tuple[Vec, Vec, Vec]:
    """One output's loss, its derivative, and the positive curvature that Gauss-Newton uses."""
    if formula[0] == LOGISTIC:
        p = logistic(z)
        return at_least(z, 0.0) - target * z + log1p(exp(-abs(z))), p - target, p - p * p
    if formula[0] == VARIANCE:
        ratio = target * exp(-z)
        return 0.5 * (z + ratio), 0.5 - 0.5 * ratio, 0.5 * ratio
    residual = z - target
    if formula[0] == HUBER:
        margin = formula[1]
        pull = at_most(at_least(residual, -margin), margin)
        return pull * (residual - 0.5 * pull), pull, margin / at_least(abs(residual), margin)
    return 0.5 * residual * residual, residual, vec(1.0, z)


@inlined
def softmax(block: Block, i: int) -> Vec:
    """Put the probabilities of the vector of rows at `i` in `slopes`; return log Σ exp z."""
    lines = range(block.output + i, block.output + block.n_outputs * LINE, LINE)
    largest = load(block.values + (block.output + i))
    for at in lines:
        largest = at_least(largest, load(block.values + at))
    mass = vec(0.0, largest)
    for at in lines:
        odds = exp(load(block.values + at) - largest)
        store(block.slopes + at, odds)
        mass += odds
    share = 1.0 / mass
    for at in lines:
        store(block.slopes + at, load(block.slopes + at) * share)
    return largest + log1p(mass - 1.0)


@helper
def score(block: Block, n: int, formulas: Pointer) -> float:
    """The block's loss. Leaves the outputs' deltas and curvature."""
    summed = vec(0.0, block.values)
    for i in range(0, n, LANES):
        weight = load(block.row_weights + i)
        if formulas[0] == SOFTMAX:
            normalizer, label = softmax(block, i), load(block.targets + i)
            for k in range(block.n_outputs):
                at = block.output + k * LINE + i
                target = where(label == k, 1.0, vec(0.0, label))
                summed += weight * target * (normalizer - load(block.values + at))
                store(block.deltas + at, weight * (load(block.slopes + at) - target))
        else:
            for k in range(block.n_outputs):
                at = block.output + k * LINE + i
                target = load(block.targets + (k * LINE + i))
                value, slope, curvature = _separable(
                    formulas + k * FIELDS, load(block.values + at), target
                )
                summed += weight * value
                store(block.deltas + at, weight * slope)
                store(block.slopes + at, curvature)
    return total(summed)


@helper
def seed_curvature(block: Block, n: int, formulas: Pointer, k: int) -> None:
    """Set the outputs' deltas to sₖ, where Σₖ sₖsₖᵀ is the curvature of a row's loss."""
    for i in range(0, n, LANES):
        first = block.output + i
        root = sqrt(load(block.row_weights + i) * load(block.slopes + (first + k * LINE)))
        for j in range(block.n_outputs):
            unit = vec(1.0 if j == k else 0.0, root)
            if formulas[0] == SOFTMAX:
                unit -= load(block.slopes + (first + j * LINE))
            store(block.deltas + (first + j * LINE), root * unit)


@helper
def apply_hessian(block: Block, n: int, formulas: Pointer, change: Any, result: Any) -> None:
    """Multiply the outputs in the plane `change` by the loss's exact second derivative."""
    for i in range(0, n, LANES):
        lines = range(block.output + i, block.output + block.n_outputs * LINE, LINE)
        mean = vec(0.0, change)
        if formulas[0] == SOFTMAX:
            for at in lines:
                mean += load(block.slopes + at) * load(change + at)
        for k, at in enumerate(lines):
            curvature = load(block.slopes + at)
            if formulas[k * FIELDS] == HUBER:
                curvature = where(curvature < 1.0, 0.0, curvature)
            store(result + at, load(block.row_weights + i) * curvature * (load(change + at) - mean))
