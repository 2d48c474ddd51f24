"""Forward and backward passes over one block of rows, while it is in cache.

A plane holds a line of `ROWS` numbers for every unit of the network, layer after layer, with a
line of ones after each layer for the biases.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from talweg.compiled.jit import helper, inlined
from talweg.compiled.products import add_many_dots, multiply, padded, transpose
from talweg.compiled.simd import (
    LANES,
    Pointer,
    aligned,
    at_least,
    flag,
    gather,
    load,
    pointer,
    prefetch,
    store,
    total,
    vec,
    where,
)
from talweg.network.features import FIELDS, apply_feature, read_feature
from talweg.network.kernels.activations import activate

ROWS = 128
LINE = ROWS + LANES  # lines a power of two apart would compete for the same cache sets
WINDOW = LANES // 2  # columns of the table that fill a register, and are read together


class Block(NamedTuple):
    weights: Pointer
    features: Pointer
    sizes: Pointer
    depth: int  # layers of weights
    activation: int
    n_weights: int
    n_outputs: int
    output: int  # where the output layer starts in a plane
    values: Pointer
    slopes: Pointer  # f′ at hidden units, and the loss's curvature at outputs
    deltas: Pointer  # derivatives by each unit's weighted sum
    targets: Pointer
    row_weights: Pointer
    rows: Pointer  # row numbers in the table
    turned: Pointer  # room for a transposed strip
    spare: Pointer  # the scratch beyond `scratch_size`


def plane_size(sizes: Sequence[int]) -> int:
    return (sum(sizes) + len(sizes)) * LINE


def scratch_size(sizes: Sequence[int]) -> int:
    """Numbers of scratch that `open_block` needs."""
    return 3 * plane_size(sizes) + (sizes[-1] + 5 + 2 * LANES) * LINE


@helper
def open_block(weights: Any, plan: Any, features: Any, scratch: Any) -> Block:
    sizes, depth = pointer(plan) + 1, len(plan) - 2
    values = aligned(pointer(scratch), pointer(weights))
    plane = n_weights = 0
    for layer in range(depth):
        n_weights += (sizes[layer] + 1) * sizes[layer + 1]
        plane += (sizes[layer] + 1) * LINE
        for i in range(plane - LINE, plane, LANES):
            store(values + i, 1.0)
    output, n_outputs = plane, sizes[depth]
    plane += (n_outputs + 1) * LINE
    targets = values + 3 * plane
    row_weights = targets + n_outputs * LINE
    return Block(
        weights=pointer(weights),
        features=pointer(features),
        sizes=sizes,
        depth=depth,
        activation=plan[0],
        n_weights=n_weights,
        n_outputs=n_outputs,
        output=output,
        values=values,
        slopes=values + plane,
        deltas=values + 2 * plane,
        targets=targets,
        row_weights=row_weights,
        rows=aligned(row_weights + LINE, sizes),
        turned=row_weights + 4 * LINE,
        spare=row_weights + (4 + 2 * LANES) * LINE,
    )


@inlined
def take_range(block: Block, first: int, count: int) -> int:
    """Choose consecutive rows, repeating the last to fill a vector. Returns how many that makes."""
    for i in range(padded(count)):
        block.rows[i] = first + min(i, count - 1)
    return padded(count)


@helper
def load_inputs(block: Block, table: Pointer, n_columns: int, n: int) -> bool:
    """Compute the features of the chosen rows. False if a value in the table is infinite."""
    largest, cells = vec(0.0, table), aligned(block.turned, table)
    first, width = -WINDOW, WINDOW if n_columns >= WINDOW else 1
    for unit in range(block.sizes[0]):
        feature = read_feature(block.features + unit * FIELDS)
        column, line = feature[0], block.values + unit * LINE
        if not first <= column < first + width:
            if width == WINDOW:
                first = min(column, n_columns - WINDOW)
                for i in range(0, n, WINDOW):
                    transpose(cells + i, LINE, table + first, n_columns, block.rows + i)
            else:
                first = column
                for i in range(0, n, LANES):
                    store(cells + i, gather(table + column, n_columns, block.rows + i))
        source = cells + (column - first) * LINE
        for i in range(0, n, LANES):
            x = load(source + i)
            largest = at_least(largest, abs(x))
            store(line + i, apply_feature(feature, x, line)[0])
    return total(where(largest * 0.0 == 0.0, 0.0, vec(1.0, table))) == 0


@helper
def load_examples(block: Block, shard: Any, index: Any, first: int, end: int) -> int:
    """Load a block of `index[first:end]` with targets and weights. Padding has no weight."""
    table, targets, row_weights = shard
    count, n_columns, n_targets = min(end - first, ROWS), table.shape[1], targets.shape[1]
    n = padded(count)
    for i in range(n):
        block.rows[i] = index[first + min(i, count - 1)]
    load_inputs(block, pointer(table), n_columns, n)
    for i in range(first + count, min(first + 2 * count, len(index))):  # the next block
        prefetch(pointer(targets) + index[i] * n_targets)
        for column in range(0, n_columns + 7, 8):
            prefetch(pointer(table) + (index[i] * n_columns + column))
    for i in range(0, n, LANES):
        for k in range(n_targets):
            store(
                block.targets + (k * LINE + i),
                gather(pointer(targets) + k, n_targets, block.rows + i),
            )
        if len(row_weights):
            store(block.row_weights + i, gather(pointer(row_weights), 1, block.rows + i))
        else:
            store(block.row_weights + i, 1.0)
    for i in range(count, n):
        block.row_weights[i] = 0
    return n


@helper
def forward_layer(
    block: Block, layer: int, weights: Pointer, below: int, n: int, keep_slopes: bool
) -> tuple[Pointer, int]:
    """Compute the layer above the one at `below`. Returns the next weights, and its own place."""
    inputs, units = block.sizes[layer] + 1, block.sizes[layer + 1]
    above = below + inputs * LINE
    multiply(
        block.values + above, LINE, weights, 1, units, block.values + below, LINE, units, n, inputs
    )
    if layer + 1 < block.depth:
        for first in range(above, above + n, LANES):
            for i in range(first, first + units * LINE, LINE):
                value, slope, _ = activate(block.activation, load(block.values + i))
                store(block.values + i, value)
                if keep_slopes:
                    store(block.slopes + i, slope)
    return weights + inputs * units, above


@inlined
def forward(block: Block, n: int, keep_slopes: bool) -> None:
    weights, below = block.weights, 0
    for layer in range(block.depth):
        weights, below = forward_layer(block, layer, weights, below, n, keep_slopes)


@helper
def backward(block: Block, n: int) -> None:
    """Carry the outputs' deltas down to the first hidden layer."""
    weights, above = block.weights + block.n_weights, block.output
    for layer in range(block.depth - 1, 0, -1):
        inputs, units = block.sizes[layer], block.sizes[layer + 1]
        weights += -(inputs + 1) * units
        below = above - (inputs + 1) * LINE
        multiply(
            block.deltas + below,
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
        for first in range(below, below + n, LANES):
            for i in range(first, first + inputs * LINE, LINE):
                store(block.deltas + i, load(block.deltas + i) * load(block.slopes + i))
        above = below


@helper
def add_gradient(block: Block, values: Pointer, deltas: Pointer, n: int, gradient: Pointer) -> None:
    """Add up each weight's value below times its delta above."""
    for layer in range(block.depth):
        inputs, units = block.sizes[layer] + 1, block.sizes[layer + 1]
        deltas += inputs * LINE
        add_many_dots(gradient, values, deltas, LINE, inputs, units, n, block.turned, flag(False))
        values += inputs * LINE
        gradient += inputs * units
