"""Kernels that apply a network to raw rows: its outputs, and their derivatives by the columns."""

from typing import Any

from talweg.compiled.jit import helper, inlined, kernel
from talweg.compiled.products import multiply
from talweg.compiled.simd import LANES, Pointer, aligned, flag, gather, load, pointer, store, vec
from talweg.network.features import FIELDS, apply_feature, read_feature
from talweg.network.kernels.activations import activate, logistic
from talweg.network.kernels.block import (
    LINE,
    ROWS,
    Block,
    backward,
    forward,
    load_inputs,
    open_block,
    take_range,
)
from talweg.network.kernels.losses import softmax

NUMBERS, TWO_CLASSES, CLASSES = range(3)  # what `predict` makes of the outputs


@kernel(writes=("result",))
def predict(
    weights: Any,
    plan: Any,
    features: Any,
    kind: int,
    scaling: Any,
    table: Any,
    row_step: int,
    scratch: Any,
    result: Any,
) -> bool:
    """Write the scaled outputs, or probabilities. False if an input is infinite.

    A feature reads the element `row × row_step + column` of `table`.
    """
    block = open_block(weights, plan, features, scratch)
    outputs, width = block.values + block.output, result.shape[1]
    finite = True
    for first in range(0, len(result), ROWS):
        count = min(len(result) - first, ROWS)
        n = take_range(block, first, count)
        finite &= load_inputs(block, pointer(table), row_step, n)
        if count == 1:
            _forward_one_row(block)
        else:
            forward(block, n, flag(False))
        rows = pointer(result) + first * width
        if kind != NUMBERS:
            _write_probabilities(block, kind, count, rows, width)
        elif width == 1:
            for i in range(count):
                rows[i] = _scale(scaling, 0, outputs[i])
        else:
            for i in range(count):
                for k in range(width):
                    rows[i * width + k] = _scale(scaling, k, outputs[k * LINE + i])
    return finite


@inlined
def _scale(scaling: Any, k: int, output: float) -> float:
    """The lines of `scaling` are the offsets, the factors, and the lower and upper bounds."""
    value = scaling[0, k] + scaling[1, k] * output
    return scaling[2, k] if value < scaling[2, k] else min(value, scaling[3, k])


@helper
def _forward_one_row(block: Block) -> None:
    """`forward` with vectors of units, not of rows. Sums keep their order, and so their bits."""
    weights, below, sums = block.weights, block.values, block.deltas
    for layer in range(block.depth):
        inputs, units = block.sizes[layer] + 1, block.sizes[layer + 1]
        above, whole = below + inputs * LINE, units & -LANES
        multiply(sums, 0, below, 0, LINE, weights, units, 1, whole, inputs)
        # The weights are not padded, so the last units take a vector of rows each.
        multiply(above, LINE, weights + whole, 1, units, below, LINE, units - whole, LANES, inputs)
        for unit in range(whole, units):
            sums[unit] = above[(unit - whole) * LINE]
        store(sums + units, 0.0)
        if layer + 1 < block.depth:
            for unit in range(0, units, LANES):
                store(sums + unit, activate(block.activation, load(sums + unit))[0])
        for unit in range(units):
            store(above + unit * LINE, sums[unit])
        weights += inputs * units
        below = above


@helper
def _write_probabilities(block: Block, kind: int, count: int, rows: Pointer, width: int) -> None:
    outputs, shares = block.values + block.output, block.slopes + block.output
    factors = aligned(block.deltas, rows)
    for first in range(0, count, LANES):
        if kind == CLASSES:
            softmax(block, first)
        else:
            store(shares + first, logistic(-load(outputs + first)))
            store(shares + (LINE + first), logistic(load(outputs + first)))
        mass = vec(0.0, rows)  # so that they add up to 1 in float64 too
        for k in range(width):
            mass += vec(load(shares + (k * LINE + first)), rows)
        store(factors, 1.0 / mass)
        for i in range(first, min(first + LANES, count)):
            factor = factors[i - first]
            for k in range(width):
                rows[i * width + k] = shares[k * LINE + i] * factor


@kernel(writes=("result",))
def add_input_gradients(
    weights: Any, plan: Any, features: Any, table: Any, scratch: Any, result: Any
) -> None:
    """Add each raw output's derivative by each column to `result[row, output, column]`."""
    block = open_block(weights, plan, features, scratch)
    inputs, units, n_columns = block.sizes[0], block.sizes[1], table.shape[1]
    for first in range(0, len(table), ROWS):
        count = min(len(table) - first, ROWS)
        n = take_range(block, first, count)
        load_inputs(block, pointer(table), n_columns, n)
        forward(block, n, flag(True))
        for unit in range(inputs):
            feature = read_feature(block.features + unit * FIELDS)
            for i in range(0, n, LANES):
                x = gather(pointer(table) + feature[0], n_columns, block.rows + i)
                store(block.slopes + (unit * LINE + i), apply_feature(feature, x, block.slopes)[1])
        for k in range(block.n_outputs):
            for j in range(block.n_outputs):
                for i in range(0, n, LANES):
                    store(block.deltas + (block.output + j * LINE + i), 1.0 if j == k else 0.0)
            backward(block, n)
            above = block.deltas + (inputs + 1) * LINE
            multiply(block.deltas, LINE, block.weights, units, 1, above, LINE, inputs, n, units)
            for unit in range(inputs):
                column, line = int(features[unit, 0]), unit * LINE
                for i in range(count):
                    result[first + i, k, column] += block.deltas[line + i] * block.slopes[line + i]
