"""Kernels that add up the loss and its first derivatives over the rows `index` of a table."""

from typing import Any

from talweg.compiled.jit import helper, kernel
from talweg.compiled.products import add_many_dots
from talweg.compiled.simd import LANES, Pointer, flag, load, pointer, store
from talweg.network.kernels.block import (
    LINE,
    ROWS,
    Block,
    add_gradient,
    backward,
    forward,
    load_examples,
    open_block,
)
from talweg.network.kernels.losses import score, seed_curvature
from talweg.network.kernels.noise import noisy_forward
from talweg.optimize.minibatch.rules import apply_rule


@helper
def _add_gauss_newton(block: Block, n: int, formulas: Pointer, matrix: Pointer) -> None:
    """Add JᵀJ to the lower triangle, holding J for one output of one block at a time."""
    size, jacobian = block.n_weights, block.spare
    for k in range(block.n_outputs):
        seed_curvature(block, n, formulas, k)
        backward(block, n)
        line, below = jacobian, 0
        for layer in range(block.depth):
            above = below + (block.sizes[layer] + 1) * LINE
            for source in range(below, above, LINE):
                for unit in range(above, above + block.sizes[layer + 1] * LINE, LINE):
                    for i in range(0, n, LANES):
                        store(
                            line + i,
                            load(block.values + (source + i)) * load(block.deltas + (unit + i)),
                        )
                    line += LINE
            below = above
        add_many_dots(matrix, jacobian, jacobian, LINE, size, size, n, block.turned, flag(True))


@kernel()
def add_sums(
    weights: Any,
    plan: Any,
    features: Any,
    formulas: Any,
    table: Any,
    targets: Any,
    row_weights: Any,
    index: Any,
    scratch: Any,
    gradient: Any,
    matrix: Any,
) -> float:
    """The loss. Adds to `gradient` and the Gauss-Newton `matrix`, unless they are empty."""
    block = open_block(weights, plan, features, scratch)
    shard = table, targets, row_weights
    summed = 0.0
    for first in range(0, len(index), ROWS):
        n = load_examples(block, shard, index, first, len(index))
        forward(block, n, len(gradient) > 0)
        summed += score(block, n, pointer(formulas))
        if len(gradient):
            backward(block, n)
            add_gradient(block, block.values, block.deltas, n, pointer(gradient))
        if len(matrix):
            _add_gauss_newton(block, n, pointer(formulas), pointer(matrix))
    for i in range(len(matrix)):
        for j in range(i):
            pointer(matrix)[j * len(matrix) + i] = matrix[i, j]
    return summed


@kernel(writes=("weights", "gradient"))
def run_batches(
    weights: Any,
    plan: Any,
    features: Any,
    formulas: Any,
    table: Any,
    targets: Any,
    row_weights: Any,
    index: Any,
    scratch: Any,
    gradient: Any,
    decay: Any,
    mean_weight: float,
    size: int,
    rates: Any,
    state: Any,
    input_noise: Any,
    hidden_noise: float,
    normals: Any,
    seed: int,
) -> float:
    """Take a step of the rule of `state` on each batch of `size` rows; return the summed loss."""
    block = open_block(weights, plan, features, scratch)
    shard = table, targets, row_weights
    summed = 0.0
    for step in range(len(rates)):
        start, end = step * size, min(step * size + size, len(index))
        for i in range(len(gradient)):
            gradient[i] = 0
        for first in range(start, end, ROWS):
            n = load_examples(block, shard, index, first, end)
            seed = noisy_forward(
                block, n, pointer(input_noise), hidden_noise, pointer(normals), seed
            )
            summed += score(block, n, pointer(formulas))
            backward(block, n)
            add_gradient(block, block.values, block.deltas, n, pointer(gradient))
        share = gradient.dtype.type(1 / (mean_weight * (end - start)))
        for i in range(len(gradient)):
            gradient[i] = gradient[i] * share + decay[i] * weights[i]
        apply_rule(state, weights, gradient, rates[step])
    return summed
