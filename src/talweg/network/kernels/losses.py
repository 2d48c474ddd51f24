"""Losses at the output layer of a block, summed over rows with the rows' weights.

`formulas` has a line for each output: the number of its `Formula`, and the parameters a and b.
A target that is NaN is a gap, and adds nothing.
"""

from enum import IntEnum
from typing import Any

from talweg.compiled.elementary import exp, expm1, log1p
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
    HUBER = 1  # ½r², and linear beyond the margin a; times 2b below zero and 2(1 − b) above
    LOGISTIC = 2  # the cross-entropy for a t of 0 or 1
    SOFTMAX = 3  # the cross-entropy of all outputs together, for a t that numbers the class
    GAMMA = 4  # (ar + exp(−ar) − 1) / a², half the gamma deviance of exp az from exp at
    POISSON = 5  # exp z − (1 + r) exp t, half the Poisson deviance of exp z from exp t
    PINBALL = 6  # HUBER over a: |r| with its kink rounded off, whatever the margin


SQUARED, HUBER, LOGISTIC, SOFTMAX, GAMMA, POISSON, PINBALL = map(int, Formula)
FIELDS = 3  # of a line of `formulas`


@inlined
def _separable(formula: Pointer, z: Vec, target: Vec) -> tuple[Vec, Vec, Vec]:
    """One output's loss, its derivative, and the positive curvature that Gauss-Newton uses."""
    kind, a, b, residual = formula[0], formula[1], formula[2], z - target
    if kind == SQUARED:
        return 0.5 * residual * residual, residual, vec(1.0, z)
    if kind == LOGISTIC:
        p = logistic(z)
        return at_least(z, 0.0) - target * z + log1p(exp(-abs(z))), p - target, p - p * p
    if kind in (HUBER, PINBALL):
        height = 2.0 if kind == HUBER else 2 / a
        side = where(residual < 0.0, height * b, vec(height * (1 - b), z))
        pull = at_most(at_least(residual, -a), a)
        curvature = side * a / at_least(abs(residual), a)
        return side * pull * (residual - 0.5 * pull), side * pull, curvature
    if kind == GAMMA:
        excess = expm1(residual * -a)
        return (residual * a + excess) * (1 / (a * a)), excess * (-1 / a), 1.0 + excess
    mean, count = exp(z), exp(target)
    gap = where(abs(residual) < 1.0, count * expm1(residual), mean - count)  # keeps its digits
    return gap - count * residual, gap, mean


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
                known = target == target
                summed += weight * where(known, value, 0.0)
                store(block.deltas + at, weight * where(known, slope, 0.0))
                store(block.slopes + at, where(known, curvature, 0.0))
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
    """Multiply the outputs in the plane `change` by the loss's second derivative.

    PINBALL's is zero but for a spike, which says nothing of a stable step, so it keeps the
    curvature of Gauss-Newton.
    """
    for i in range(0, n, LANES):
        lines = range(block.output + i, block.output + block.n_outputs * LINE, LINE)
        mean = vec(0.0, change)
        if formulas[0] == SOFTMAX:
            for at in lines:
                mean += load(block.slopes + at) * load(change + at)
        for k, at in enumerate(lines):
            curvature = load(block.slopes + at)
            if formulas[k * FIELDS] == HUBER:
                target = load(block.targets + (at - block.output))
                is_linear = abs(load(block.values + at) - target) > formulas[k * FIELDS + 1]
                curvature = where(is_linear, 0.0, curvature)
            store(result + at, load(block.row_weights + i) * curvature * (load(change + at) - mean))
