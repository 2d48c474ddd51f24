"""The linear algebra of one step. In NumPy it would be dozens of calls on short vectors.

A `factor` is the upper Cholesky factor, with each row padded to a multiple of `LANES`.
"""

from math import inf, sqrt
from typing import Any

import numpy as np

from talweg.compiled.jit import helper, kernel
from talweg.compiled.products import multiply
from talweg.compiled.simd import LANES, Pointer, load, pointer, store, total, vec
from talweg.optimize.method import Point
from talweg.optimize.objective import Matrix, Vector

PANEL = 8  # rows of the factor that one product brings up to date
IN_CACHE = 1200  # rows; LAPACK factorizes larger matrices faster
CURVED = 1e-14  # the least sᵀy, relative to |s||y|, that is not rounding
PARABOLIC = 0.01  # the most that a value may differ from the parabola's, relative to sᵀy


@helper
def _dot(a: Pointer, b: Pointer, n: int) -> float:
    sums, whole = vec(0.0, a), n & -LANES
    for i in range(0, whole, LANES):
        sums += load(a + i) * load(b + i)
    result = total(sums)
    for i in range(whole, n):
        result += a[i] * b[i]
    return result


@helper
def _add(target: Pointer, share: float, source: Pointer, n: int) -> None:
    whole = n & -LANES
    for i in range(0, whole, LANES):
        store(target + i, load(target + i) + share * load(source + i))
    for i in range(whole, n):
        target[i] += share * source[i]


@helper
def _solve(factor: Pointer, n: int, stride: int, b: Pointer) -> None:
    """Overwrite b with (UᵀU)⁻¹b."""
    for i in range(n):
        diagonal = factor + (i * stride + i)
        b[i] /= diagonal[0]
        _add(b + (i + 1), -b[i], diagonal + 1, n - i - 1)
    for i in range(n - 1, -1, -1):
        diagonal = factor + (i * stride + i)
        b[i] = (b[i] - _dot(diagonal + 1, b + (i + 1), n - i - 1)) / diagonal[0]


@kernel(writes=("factor",))
def _cholesky(matrix: Any, damping: float, scale: Any, factor: Any) -> bool:
    (n, stride), rows = factor.shape, pointer(factor)
    for top in range(0, n, PANEL):
        left, height = top & -LANES, min(PANEL, n - top)
        panel, width = rows + (top * stride + left), stride - left
        multiply(panel, stride, rows + top, 1, stride, rows + left, stride, height, width, top)
        for j in range(top, top + height):
            row, source = rows + j * stride, pointer(matrix) + j * n
            for i in range(top, j):
                _add(row + left, rows[i * stride + j], rows + (i * stride + left), width)
            pivot = source[j] + damping * scale[j] - row[j]
            if not 0 < pivot < inf:
                return False
            inverse = 1 / sqrt(pivot)
            for i in range(left, j):
                row[i] = 0
            row[j] = pivot * inverse
            for i in range(j + 1, n):
                row[i] = (source[i] - row[i]) * inverse
    return True


def empty_factor(size: int) -> Matrix:
    """Its rows start on cache lines, since loads that cross one take twice as long."""
    stride = -(-size // LANES) * LANES
    buffer = np.zeros(size * stride + 8)
    start = -buffer.ctypes.data % 64 // 8
    return buffer[start : start + size * stride].reshape(size, stride)


def factorize(matrix: Matrix, damping: float, scale: Vector, factor: Matrix) -> bool:
    """Fill `factor` for matrix + damping × diag(scale). False unless that is positive definite."""
    if len(matrix) <= IN_CACHE:
        return _cholesky[None](matrix, damping, scale, factor)
    damped = factor[:, : len(matrix)]
    damped[:] = matrix
    np.einsum("ii->i", damped)[:] += damping * scale
    try:
        damped[:] = np.linalg.cholesky(damped, upper=True)
    except np.linalg.LinAlgError:
        return False
    return True


@kernel(writes=("new",))
def damped_step(x: Any, g: Any, factor: Any, damping: float, scale: Any, new: Any) -> float:
    """Fill in the point that the damped system leads to. Return the fall that it promises."""
    n, step, promised = len(x), pointer(new), 0.0
    for i in range(n):
        step[i] = -g[i]
    _solve(pointer(factor), n, factor.shape[1], step)
    for i in range(n):
        new[i] += x[i]
        taken = new[i] - x[i]  # after rounding, so that a step too small to take promises nothing
        promised += taken * (damping * scale[i] * taken - g[i]) / 2
    return promised


def new_base(point: Point) -> Vector:
    """Where the next step and change of gradient are measured from: x, gradient and value."""
    return np.concatenate((point.x, point.gradient, (point.value,)))


@helper
def _curve(s: Pointer, n: int) -> float:
    """sᵀy for the y that follows s, or 0 unless that is positive beyond rounding."""
    y = s + n
    curve = _dot(s, y, n)
    return curve if curve > CURVED * sqrt(_dot(s, s, n)) * sqrt(_dot(y, y, n)) else 0.0


@helper
def _new_pair(s: Pointer, base: Pointer, x: Pointer, value: float, g: Pointer, n: int) -> float:
    """Fill in the step s and, after it, the change y of the gradient. Return sᵀy, or 0 if no use.

    Where the function is a parabola along s, its minimum there is known without a search, and
    becomes the base. Steps then stay conjugate, as after exact searches.
    """
    y = s + n
    for i in range(n):
        s[i], y[i] = x[i] - base[i], g[i] - base[n + i]
    curve, slope = _curve(s, n), _dot(s, g, n)
    further = -slope / curve
    misfit = abs(value - base[2 * n] - slope + curve / 2)
    if not misfit * (1 + abs(further)) ** 2 < PARABOLIC * curve:
        further = 0.0
    for i in range(n):
        base[i], base[n + i] = x[i] + further * s[i], g[i] + further * y[i]
    base[2 * n] = value + further * slope / 2
    return curve


@helper
def _two_loops(
    ring: Pointer, slots: int, count: int, factor: Pointer, width: int, d: Pointer, n: int
) -> None:
    """Multiply d by the inverse Hessian that the pairs imply. A `width` of 0 means no factor."""
    stride = 2 * n + 2
    oldest = max(count - slots + 1, 0)
    for k in range(count - 1, oldest - 1, -1):
        s = ring + k % slots * stride
        s[2 * n + 1] = _dot(s, d, n) / s[2 * n]
        _add(d, -s[2 * n + 1], s + n, n)
    if width:
        _solve(factor, n, width, d)
    elif count:
        s = ring + (count - 1) % slots * stride
        scale = s[2 * n] / _dot(s + n, s + n, n)
        for i in range(n):
            d[i] *= scale
    for k in range(oldest, count):
        s = ring + k % slots * stride
        _add(d, s[2 * n + 1] - _dot(s + n, d, n) / s[2 * n], s, n)


@kernel(writes=("base", "pairs", "direction"))
def limited_direction(
    x: Any, value: float, g: Any, base: Any, pairs: Any, count: int, factor: Any, direction: Any
) -> int:
    """Learn from the step to x, and find the L-BFGS direction by the two-loop recursion.

    `pairs` is a ring, with a spare row, of (s, y, sᵀy, scratch); `count` have been added so far.
    The first guess at the Hessian is `factor`, if not empty. Returns the new count.
    """
    n, slots, d = len(x), len(pairs), pointer(direction)
    ring, stride = pointer(pairs), 2 * n + 2
    s = ring + count % slots * stride
    s[2 * n] = _new_pair(s, pointer(base), pointer(x), value, pointer(g), n)
    count += s[2 * n] > 0
    for i in range(n):
        d[i] = -g[i]
    _two_loops(ring, slots, count, pointer(factor), factor.shape[1], d, n)
    return count


@kernel(writes=("parts", "direction"))
def free_direction(g: Any, free: Any, pairs: Any, count: int, parts: Any, direction: Any) -> int:
    """The L-BFGS direction of the `free` variables, from their part of each pair.

    Returns the number of pairs along which that part curves upward. The others are left out.
    """
    n, slots, used, d = len(g), len(pairs), 0, pointer(direction)
    for k in range(max(count - slots + 1, 0), count):
        whole, s = pointer(pairs) + k % slots * (2 * n + 2), pointer(parts) + used * (2 * n + 2)
        for i in range(n):
            s[i], s[n + i] = whole[i] * free[i], whole[n + i] * free[i]
        s[2 * n] = _curve(s, n)
        if s[2 * n] > 0:
            used += 1
    for i in range(n):
        d[i] = -g[i] * free[i]
    _two_loops(pointer(parts), slots, used, d, 0, d, n)
    return used


def empty_pairs(memory: int, size: int) -> Matrix:
    return np.empty((memory + 1, 2 * size + 2))


@kernel(writes=("base", "inverse", "scratch", "direction"))
def dense_direction(
    x: Any, value: float, g: Any, base: Any, inverse: Any, scratch: Any, direction: Any
) -> None:
    """Apply the BFGS update for the step to x to `inverse`, and find the direction."""
    n, rows, s = len(x), pointer(inverse), pointer(scratch)
    y, u = s + n, s + 2 * n
    curve = _new_pair(s, pointer(base), pointer(x), value, pointer(g), n)
    if curve > 0:
        for i in range(n):
            u[i] = _dot(rows + i * n, y, n) / curve
        _add(u, -(1 + _dot(u, y, n)) / (2 * curve), s, n)
        for i in range(n):
            _add(rows + i * n, -s[i], u, n)
            _add(rows + i * n, -u[i], s, n)
    for i in range(n):
        direction[i] = -_dot(rows + i * n, pointer(g), n)
