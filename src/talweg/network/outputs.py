"""Kernels that apply a network to raw rows: its outputs, and their derivatives by the columns."""

from typing import Any

from talweg.compiled.jit import kernel
from talweg.compiled.products import multiply
from talweg.compiled.simd import LANES, gather, load, pointer, store
from talweg.network.activations import logistic
from talweg.network.block import LINE, ROWS, backward, forward, load_inputs, open_block, take_range
from talweg.network.features import FIELDS, apply_feature
from talweg.network.losses import LOGISTIC, SOFTMAX, softmax


@kernel(writes=("result",))
def predict(
    weights: Any, plan: Any, features: Any, scaling: Any, table: Any, scratch: Any, result: Any
) -> bool:
    """Write `scaling[0] + scaling[1] × output`, or probabilities. False if an input is infinite."""
    block = open_block(weights, plan, features, scratch)
    outputs, shares = block.values + block.output, block.slopes + block.output
    finite = True
    for first in range(0, len(table), ROWS):
        count = min(len(table) - first, ROWS)
        n = take_range(block, first, count)
        finite &= load_inputs(block, pointer(table), table.shape[1], n)
        forward(block, n, count < 0)
        if block.loss != SOFTMAX and block.loss != LOGISTIC:
            for k in range(block.n_outputs):
                for i in range(count):
                    result[first + i, k] = scaling[0, k] + scaling[1, k] * outputs[k * LINE + i]
            continue
        for i in range(0, n, LANES):
            if block.loss == SOFTMAX:
                softmax(block, i)
            else:
                store(shares + i, logistic(-load(outputs + i)))
                store(shares + (LINE + i), logistic(load(outputs + i)))
        for i in range(count):
            mass = 0.0  # so that they add up to 1 in float64 too
            for k in range(result.shape[1]):
                mass += shares[k * LINE + i]
            share = 1 / mass
            for k in range(result.shape[1]):
                result[first + i, k] = shares[k * LINE + i] * share
    return finite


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
        forward(block, n, count > 0)
        for unit in range(inputs):
            feature = block.features + unit * FIELDS
            for i in range(0, n, LANES):
                x = gather(pointer(table) + int(feature[0]), n_columns, block.rows + i)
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
