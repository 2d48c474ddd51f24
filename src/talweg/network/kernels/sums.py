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
from talweg.network.kernels.jitter import jittered_forward
from talweg.network.kernels.losses import score, seed_curvature
from talweg.network.kernels.sharing import add_folded, unfold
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


@kernel(writes=("x", "gradient", "unfolded"))
def run_batches(
    x: Any,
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
    copies: int,
    pieces: Any,
    unfolded: Any,
    input_jitter: Any,
    hidden_jitter: float,
    normals: Any,
    seed: int,
) -> float:
    """Take a step of the rule of `state` on each batch of `size` rows; return the summed loss.

    With `pieces`, x holds `copies` networks that share matrices, and each takes a part of a batch.
    `unfolded` then has room for the weights and the gradient of one.
    """
    is_shared = len(pieces) > 0
    block = open_block(unfolded[0] if is_shared else x, plan, features, scratch)
    plain = pointer(unfolded[1] if is_shared else gradient)
    shard = table, targets, row_weights
    summed = 0.0
    for step in range(len(rates)):
        count = min(size, len(index) - step * size)
        for i in range(len(gradient)):
            gradient[i] = 0
        for k in range(copies):
            if is_shared:
                unfold(block, pointer(x), pieces, k)
                for i in range(block.n_weights):
                    plain[i] = 0
            end = step * size + count * (k + 1) // copies
            for first in range(step * size + count * k // copies, end, ROWS):
                n = load_examples(block, shard, index, first, end)
                seed = jittered_forward(
                    block, n, pointer(input_jitter), hidden_jitter, pointer(normals), seed
                )
                summed += score(block, n, pointer(formulas))
                backward(block, n)
                add_gradient(block, block.values, block.deltas, n, plain)
            if is_shared:
                add_folded(block, plain, pointer(x), pieces, k, pointer(gradient))
        share = gradient.dtype.type(1 / (mean_weight * count))
        for i in range(len(gradient)):
            gradient[i] = gradient[i] * share + decay[i] * x[i]
        apply_rule(state, x, gradient, rates[step])
    return summed
