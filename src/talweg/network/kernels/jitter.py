"""Random changes to inputs and hidden units in mini-batch steps keep a network from memorizing."""

import functools
from typing import Any, NamedTuple

import numpy as np

from talweg.compiled.jit import helper, inlined
from talweg.compiled.simd import LANES, Pointer, flag, load, store
from talweg.network.kernels.block import LINE, ROWS, Block, forward_layer
from talweg.optimize.objective import Vector

STRETCHES = 4096


class Jitter(NamedTuple):
    """Standard deviations: of a term added to each feature, and of a factor on each hidden unit."""

    inputs: Vector
    hidden: float


@functools.cache
def normal_numbers(dtype: np.dtype[Any]) -> Any:
    """Each line of a block reads a random stretch of these: drawing anew would cost far more."""
    numbers = np.random.default_rng(0).standard_normal(STRETCHES + ROWS)
    return (numbers - numbers.mean()).astype(dtype)


@inlined
def _next_stretch(seed: int) -> tuple[int, int]:
    seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
    return seed, seed // (0x80000000 // STRETCHES)


@helper
def jittered_forward(
    block: Block, n: int, inputs: Pointer, hidden: float, normals: Pointer, seed: int
) -> int:
    """The forward pass. Returns the seed for the next one."""
    for unit in range(block.sizes[0]):
        if inputs[unit]:
            seed, stretch = _next_stretch(seed)
            line = block.values + unit * LINE
            for i in range(0, n, LANES):
                store(line + i, load(line + i) + load(normals + (stretch + i)) * inputs[unit])
    weights, below = block.weights, 0
    for layer in range(block.depth):
        weights, below = forward_layer(block, layer, weights, below, n, flag(True))
        if hidden and layer + 1 < block.depth:
            for start in range(below, below + block.sizes[layer + 1] * LINE, LINE):
                seed, stretch = _next_stretch(seed)
                values, slopes = block.values + start, block.slopes + start
                for i in range(0, n, LANES):
                    factor = 1.0 + load(normals + (stretch + i)) * hidden
                    store(values + i, load(values + i) * factor)
                    store(slopes + i, load(slopes + i) * factor)
    return seed
