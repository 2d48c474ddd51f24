"""Exact Hessian-vector products (Pearlmutter 1994): both passes, differentiated once more."""

from typing import Any

from talweg.compiled.jit import helper, kernel
from talweg.compiled.products import multiply
from talweg.compiled.simd import LANES, Pointer, flag, load, pointer, store
from talweg.network.kernels.activations import activate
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
from talweg.network.kernels.losses import apply_hessian, score

PLANES = 5  # of scratch, beyond the block's own


@helper
def _add_product(
    block: Block, n: int, formulas: Pointer, direction: Pointer, product: Pointer
) -> None:
    plane = block.output + (block.n_outputs + 1) * LINE
    moved_values, moved_deltas, moved_slopes = (
        block.spare,
        block.spare + plane,
        block.spare + 2 * plane,
    )
    first, second = block.spare + 3 * plane, block.spare + 4 * plane
    for i in range(0, plane, LANES):
        store(moved_values + i, 0.0)

    offset = below = 0
    for layer in range(block.depth):
        inputs, units = block.sizes[layer] + 1, block.sizes[layer + 1]
        above, weights = below + inputs * LINE, block.weights + offset
        multiply(
            first + above,
            LINE,
            direction + offset,
            1,
            units,
            block.values + below,
            LINE,
            units,
            n,
            inputs,
        )
        multiply(
            second + above, LINE, weights, 1, units, moved_values + below, LINE, units, n, inputs
        )
        multiply(
            moved_slopes + above,
            LINE,
            weights,
            1,
            units,
            block.values + below,
            LINE,
            units,
            n,
            inputs,
        )
        kind = block.activation if layer + 1 < block.depth else 0
        for line in range(above, above + units * LINE, LINE):
            for i in range(line, line + n, LANES):
                moved_sum = load(first + i) + load(second + i)
                _, slope, bend = activate(kind, load(moved_slopes + i))
                store(moved_values + i, slope * moved_sum)
                store(moved_slopes + i, bend * moved_sum)
        offset += inputs * units
        below = above

    apply_hessian(block, n, formulas, moved_values, moved_deltas)
    above = block.output
    for layer in range(block.depth - 1, 0, -1):
        inputs, units = block.sizes[layer], block.sizes[layer + 1]
        offset -= (inputs + 1) * units
        below, weights = above - (inputs + 1) * LINE, block.weights + offset
        multiply(
            first + below,
            LINE,
            direction + offset,
            units,
            1,
            block.deltas + above,
            LINE,
            inputs,
            n,
            units,
        )
        multiply(
            second + below, LINE, weights, units, 1, moved_deltas + above, LINE, inputs, n, units
        )
        multiply(
            moved_deltas + below,
            LINE,
            weights,
            units,
            1,
            block.deltas + above,
            LINE,
            inputs,
            n,
            units,
        )
        for line in range(below, below + inputs * LINE, LINE):
            for i in range(line, line + n, LANES):
                through = load(block.slopes + i) * (load(first + i) + load(second + i))
                store(moved_deltas + i, through + load(moved_slopes + i) * load(moved_deltas + i))
        above = below

    add_gradient(block, moved_values, block.deltas, n, product)
    add_gradient(block, block.values, moved_deltas, n, product)


@kernel()
def add_hessian_product(
    weights: Any,
    plan: Any,
    features: Any,
    formulas: Any,
    table: Any,
    targets: Any,
    row_weights: Any,
    index: Any,
    scratch: Any,
    direction: Any,
    product: Any,
) -> None:
    block = open_block(weights, plan, features, scratch)
    for first in range(0, len(index), ROWS):
        n = load_examples(block, (table, targets, row_weights), index, first, len(index))
        forward(block, n, flag(True))
        score(block, n, pointer(formulas))
        backward(block, n)
        _add_product(block, n, pointer(formulas), pointer(direction), pointer(product))
