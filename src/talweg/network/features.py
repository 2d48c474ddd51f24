"""A network's inputs: simple functions of one raw column each.

They are computed a block at a time, so that a wide encoding takes no memory. Each is
`height * shape(z)` for `z = (x - center) * scale`, taken in float64, and `z = fill` at a gap.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from talweg.compiled.elementary import log1p, sine_of_turns
from talweg.compiled.jit import inlined
from talweg.compiled.simd import Pointer, Vec, at_least, at_most, rint, sqrt, vec, where

Z_LIMIT = 1e15  # keeps z² finite in float32


class Shape(IntEnum):
    LINEAR = 0  # z
    SOFT = 1  # z / √(1 + z²)
    RAMP = 2  # z held to [-1, 1]
    LEVEL = 3  # 1 where z = 0, else 0
    GAP = 4  # 1 where x is NaN, else 0
    ASINH = 5  # asinh z
    WAVE = 6  # sin 2πz


class Feature(NamedTuple):
    """One row of a network's table of features."""

    column: int
    shape: int
    center: float = 0.0
    scale: float = 1.0
    fill: float = 0.0
    height: float = 1.0


FIELDS = len(Feature._fields)
LINEAR, SOFT, RAMP, LEVEL, GAP, ASINH, WAVE = map(int, Shape)


@inlined
def read_feature(row: Pointer) -> Feature:
    return Feature(int(row[0]), int(row[1]), row[2], row[3], row[4], row[5])


@inlined
def apply_feature(feature: Feature, x: Vec, like: Pointer) -> tuple[Vec, Vec]:
    """The feature and its derivative by `x`, in the precision of `like`."""
    _, shape, center, scale, fill, height = feature
    present = where(x == x, 1.0, vec(0.0, x))
    exact = where(x == x, (x - center) * scale, fill)
    if shape == WAVE:
        exact -= rint(exact)
    z = at_most(at_least(vec(exact, like), -Z_LIMIT), Z_LIMIT)
    zero, one = vec(0.0, like), vec(1.0, like)
    if shape == LINEAR:
        value, slope = z, one
    elif shape == RAMP:
        value, slope = at_most(at_least(z, -1.0), 1.0), where(abs(z) < 1.0, one, zero)
    elif shape == SOFT:
        shrink = 1.0 / sqrt(1.0 + z * z)
        value, slope = z * shrink, shrink * shrink * shrink
    elif shape == LEVEL:
        value, slope = where(z == 0.0, one, zero), zero
    elif shape == GAP:
        value, slope = one - present, zero
    elif shape == ASINH:
        root = sqrt(1.0 + z * z)
        size = log1p(abs(z) + z * z / (1.0 + root))
        value, slope = where(z < 0.0, -size, size), 1.0 / root
    else:
        value, slope = sine_of_turns(z), math.tau * sine_of_turns(z + 0.25)
    return value * height, slope * present * (height * scale)
