"""Networks that share their matrices (TabM-mini, Gorishniy et al. 2025), one at a time.

Each line of `pieces` is a stretch of a network's weights: where it starts there, where it starts in
the vector x of all parameters, its length, and how far apart the networks' own versions lie in x,
which is 0 for a shared matrix. x begins with each network's factors for its inputs.
"""

from typing import Any

from talweg.compiled.jit import helper
from talweg.compiled.simd import LANES, Pointer, load, total, vec
from talweg.network.kernels.block import Block

FACTOR_SCALE = 4.0  # a factor is this many times its parameter, so that it learns as much faster


@helper
def unfold(block: Block, x: Pointer, pieces: Any, k: int) -> None:
    """Write the plain weights of network k into the block."""
    for piece in range(len(pieces)):
        target, source = (
            block.weights + pieces[piece, 0],
            x + (pieces[piece, 1] + k * pieces[piece, 3]),
        )
        for i in range(pieces[piece, 2]):
            target[i] = source[i]
    inputs, units = block.sizes[0], block.sizes[1]
    for row in range(inputs):
        weights, factor = block.weights + row * units, x[k * inputs + row]
        for i in range(units):
            weights[i] *= factor * type(factor)(FACTOR_SCALE)


@helper
def add_folded(
    block: Block, plain: Pointer, x: Pointer, pieces: Any, k: int, gradient: Pointer
) -> None:
    """Add the gradient by x that follows from network k's `plain` one, which is overwritten."""
    inputs, units = block.sizes[0], block.sizes[1]
    for row in range(inputs):
        slopes, shared = plain + row * units, x + (pieces[0, 1] + row * units)
        factor, whole = x[k * inputs + row], units & -LANES
        summed = vec(0.0, slopes)
        for i in range(0, whole, LANES):
            summed += load(slopes + i) * load(shared + i)
        rest = total(summed)
        for i in range(whole, units):
            rest += slopes[i] * shared[i]
        gradient[k * inputs + row] += FACTOR_SCALE * rest
        for i in range(units):
            slopes[i] *= factor * type(factor)(FACTOR_SCALE)
    for piece in range(len(pieces)):
        source = plain + pieces[piece, 0]
        target = gradient + (pieces[piece, 1] + k * pieces[piece, 3])
        for i in range(pieces[piece, 2]):
            target[i] += source[i]
