"""SOAP (Vyas et al. 2024): Adam in the eigenbases of GGᵀ and GᵀG, for each matrix of weights.

Departures: the bases start as the identity and follow by orthogonal iteration alone, more often
at first, while the rate warms up. The points reported are a running average of the iterates.
"""

from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from talweg.compiled.jit import helper, inlined
from talweg.compiled.products import add_dots, multiply, padded
from talweg.compiled.simd import LANES, Pointer, aligned_zeros, load, pointer, store, total, vec
from talweg.optimize.method import Method
from talweg.optimize.minibatch.adam import Adam, AdamState, normalize
from talweg.optimize.minibatch.rules import rule
from talweg.optimize.objective import MiniBatches

LONGEST_SIDE = 512  # a longer one keeps the identity, since its basis costs the cube of its length
WARM_UP = 20  # steps
PRODUCT_INTERVAL = 4  # the products change slowly, so they take in every fourth gradient
PRODUCT_MEMORY = 0.9
SHIFT = 1e-6  # of the trace: keeps a basis whole where its product is singular
AVERAGING = 10  # the average remembers about the last tenth of all steps
# Numba would compile a function once for each of the literals True and False.
FORTH, BACK = np.False_, np.True_


class SOAPState(NamedTuple):
    adam: AdamState  # in the rotated bases, with padded rows
    shapes: Any
    input_weights: Any
    sides: Any  # for each side of each matrix: its running product, its basis Q, and Qᵀ
    work: Any
    average: Any
    weight_decay: float
    sparsity: float
    refresh: int


class _Side(NamedTuple):
    size: int  # 0 if it is not rotated
    line: int
    product: Pointer
    columns: Pointer  # Q
    rows: Pointer  # Qᵀ
    end: Pointer


@dataclass(frozen=True)
class SOAP(Adam):
    """Adam on rotated gradients QₗᵀGQᵣ. The bases are renewed every `refresh` steps.

    `weight_decay` shrinks all weights by that share of the rate at each step. `sparsity` pulls
    the weights that leave each input toward zero together, by that share of the rate for a weight,
    so that a network drops the inputs that it does not need (the group lasso).
    """

    beta_2: float = 0.98
    weight_decay: float = 0.0
    sparsity: float = 0.0
    refresh: int = 40

    name = "soap"
    takes_bounds = False  # a projection would undo part of a rotated step, and stop short
    for_objective = Method.for_objective

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.weight_decay, self.sparsity) < 0 or self.refresh < 1:
            raise ValueError(
                "weight_decay and sparsity must be at least 0, and refresh at least 1."
            )

    def new_state(self, objective: MiniBatches, size: int) -> SOAPState:
        shapes = np.array(objective.block_shapes or [(size, 1)], np.int64)
        inputs = objective.input_weights if self.sparsity else np.empty((0, 0))
        if inputs is None:
            raise ValueError(
                "sparsity must know which weights leave which input: give a SumOfTerms its "
                "input_weights, or start a PyTorch module with a Linear or convolutional layer."
            )
        if inputs.ndim != 2 or not np.isin(inputs, np.arange(size)).all():
            raise ValueError(f"input_weights must be rows of positions from 0 to {size - 1}.")
        lines = -(-shapes // LANES) * LANES
        areas = shapes[:, 0] * lines[:, 1]
        squares = np.where(shapes <= LONGEST_SIDE, shapes * lines, 0)
        return SOAPState(
            super().new_state(objective, int(areas.sum())),
            shapes,
            np.array(inputs, np.int64, order="C"),
            aligned_zeros(3 * squares.sum(), objective.dtype),
            aligned_zeros(3 * max(areas.max(), squares.max()), objective.dtype).reshape(3, -1),
            np.zeros(size, objective.dtype),
            float(self.weight_decay),
            float(self.sparsity),
            int(self.refresh),
        )

    def report(self, state: SOAPState, iterate: Any) -> Any:
        return state.average


@inlined
def _side(start: Pointer, size: int) -> _Side:
    size = size if size <= LONGEST_SIDE else 0
    area = size * padded(size)
    return _Side(size, padded(size), start, start + area, start + 2 * area, start + 3 * area)


@helper
def _scale(target: Pointer, source: Pointer, size: int, factor: float) -> None:
    for i in range(0, size, LANES):
        store(target + i, load(source + i) * factor)


@helper
def _rotate(
    target: Pointer,
    source: Pointer,
    spare: Pointer,
    left: _Side,
    right: _Side,
    m: int,
    n: int,
    back: bool,
) -> None:
    """target = QₗᵀGQᵣ for the source G, or QₗGQᵣᵀ to go back."""
    line = padded(n)
    if left.size:
        multiply(
            spare, line, left.columns if back else left.rows, left.line, 1, source, line, m, line, m
        )
    else:
        _scale(spare, source, m * line, 1.0)
    if right.size:
        multiply(
            target, line, spare, line, 1, right.rows if back else right.columns, line, m, line, n
        )
    else:
        _scale(target, spare, m * line, 1.0)


@helper
def _renew_basis(side: _Side, moved: Pointer, work: Pointer) -> None:
    """One step of orthogonal iteration, by Gram-Schmidt applied twice."""
    size, line = side.size, side.line
    trace = 0.0
    for i in range(size):
        trace += side.product[i * line + i]
    if not 1e-30 < trace < 1e30:
        return
    multiply(moved, line, side.rows, line, 1, side.product, line, size, line, size)
    for i in range(size):
        row, old = side.rows + i * line, moved + i * line
        for j in range(0, line, LANES):
            store(row + j, load(old + j) * (1 / trace) + load(row + j) * SHIFT)
        for _ in range(2):
            for j in range(0, i, LANES):
                store(work + j, 0.0)
            add_dots(work, line, row, side.rows, line, 1, i, line)
            multiply(old, line, work, line, 1, side.rows, line, 1, line, i)
            squares = vec(1e-36, row)
            for j in range(0, line, LANES):
                rest = load(row + j) - load(old + j)
                store(row + j, rest)
                squares += rest * rest
            _scale(row, row, line, 1 / sqrt(total(squares)))
        for j in range(size):
            side.columns[j * line + i] = row[j]


@helper
def _shrink_groups(weights: Pointer, groups: Any, pull: float) -> None:
    """Move the root mean square of each group toward zero. A row of `groups` holds positions."""
    count, size = groups.shape
    for group in range(count):
        squares = 0.0
        for k in range(size):
            squares += weights[groups[group, k]] * weights[groups[group, k]]
        kept = max(0.0, 1 - pull / sqrt(squares / size + 1e-30))
        for k in range(size):
            weights[groups[group, k]] *= kept


@rule(SOAPState)
def _update(state: SOAPState, x: Any, gradient: Any, rate: float) -> None:
    state.adam.steps[0] += 1
    step, real = int(state.adam.steps[0]), x.dtype.type
    rate *= min(1.0, step / WARM_UP)
    weights, source, sides, start = pointer(x), pointer(gradient), pointer(state.sides), 0
    matrix, first, second = pointer(state.work[0]), pointer(state.work[1]), pointer(state.work[2])
    for block in range(len(state.shapes)):
        m, n = state.shapes[block, 0], state.shapes[block, 1]
        line, left = padded(n), _side(sides, m)
        right = _side(left.end, n)
        for i in range(m):
            store(matrix + (i * line + line - LANES), 0.0)
            for j in range(n):
                matrix[i * line + j] = source[i * n + j]
        if step == 1:
            for side in (left, right):
                for i in range(side.size):
                    side.columns[i * side.line + i] = side.rows[i * side.line + i] = 1
        if step <= WARM_UP or step % PRODUCT_INTERVAL == 0:
            for side in (left, right):
                _scale(side.product, side.product, side.size * side.line, PRODUCT_MEMORY)
            add_dots(left.product, left.line, matrix, matrix, line, left.size, left.size, line)
            multiply(first, line, matrix, 1, line, matrix, line, right.size, line, m)
            for i in range(0, right.size * line, LANES):
                store(right.product + i, load(right.product + i) + load(first + i))
        if step % state.refresh == 0 or (step < state.refresh and step & (step - 1) == 0):
            mean = pointer(state.adam.mean) + start
            _rotate(mean, mean, first, left, right, m, n, BACK)
            _renew_basis(left, first, second)
            _renew_basis(right, first, second)
            _rotate(mean, mean, first, left, right, m, n, FORTH)
        _rotate(matrix, matrix, first, left, right, m, n, FORTH)
        normalize(state.adam, start, m * line, matrix)
        _rotate(matrix, matrix, first, left, right, m, n, BACK)
        length = real(rate)
        kept = real(1 - rate * state.weight_decay)
        for i in range(m):
            for j in range(n):
                weights[i * n + j] = kept * weights[i * n + j] - length * matrix[i * line + j]
        weights, source, sides, start = weights + m * n, source + m * n, right.end, start + m * line
    _shrink_groups(pointer(x), state.input_weights, rate * state.sparsity)
    share = real(min(1.0, AVERAGING / step))
    for i in range(len(x)):
        state.average[i] += share * (x[i] - state.average[i])
