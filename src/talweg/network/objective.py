"""A network's error over rows, as an objective."""

from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from talweg.compiled.threads import CORES, parallel_map, raise_if_cancelled
from talweg.network.architecture import Architecture
from talweg.network.kernels import hessian, sums
from talweg.network.kernels.block import LINE, ROWS, plane_size
from talweg.network.kernels.jitter import Jitter, normal_numbers
from talweg.network.rows import LocalRows, Rows, Shard, add
from talweg.optimize.objective import Batches, Indices, Matrix, Objective, Vector

# Work is counted in multiply-adds.
WORTH_A_THREAD = 1e7  # Waking a thread takes about as long as this much work.
LONGEST_CALL = 4e9  # Ctrl-C cannot interrupt a kernel, so no call of one does more.
VALUE, GRADIENT, GAUSS_NEWTON = range(3)
_NO_GRADIENT, _NO_MATRIX = np.empty(0), np.empty((0, 0))


class NetworkObjective(Objective):
    """(Σ weight × loss + ½ Σ alpha × w²) / Σ weight, over the rows, with no decay on biases.

    `alpha` is one number, or one for each weight and bias. `jitter` affects mini-batches only.
    """

    copies, pieces = 1, np.empty((0, 4), np.int64)  # one network, which shares nothing

    def __init__(
        self,
        architecture: Architecture,
        formulas: Matrix,
        rows: Rows,
        alpha: float | Vector = 0.0,
        dtype: DTypeLike = np.float32,
        n_jobs: int | None = None,
        jitter: Jitter | None = None,
    ) -> None:
        self.formulas, self.jitter, self._calls = formulas, jitter, 0
        self.architecture, self.rows, self.n_jobs = architecture, rows, n_jobs
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.epsilon = float(np.finfo(self.dtype.name).eps)
        self.n_terms, self.total_weight = rows.add_up(Shard.size)
        self.block_shapes = architecture.shapes
        self.set_alpha(alpha)

    @property
    def input_weights(self) -> Indices:
        return self.architecture.layers(np.arange(self.architecture.n_weights))[0][:-1]

    def set_alpha(self, alpha: float | Vector) -> None:
        self._decay: Vector | None = None
        if isinstance(alpha, np.ndarray):
            self._decay = alpha / self.total_weight
        elif alpha:
            self._decay = self.architecture.without_biases() * (alpha / self.total_weight)

    def value(self, x: Vector) -> float:
        return self._evaluate(x, VALUE)[0]

    def value_and_gradient(self, x: Vector) -> tuple[float, Vector]:
        return self._evaluate(x, GRADIENT)[:2]

    def gauss_newton(self, x: Vector) -> tuple[float, Vector, Matrix]:
        value, gradient, matrix = self._evaluate(x, GAUSS_NEWTON)
        matrix /= self.total_weight
        if self._decay is not None:
            matrix.flat[:: len(x) + 1] += self._decay
        return value, gradient, matrix

    def hessian_product(self, x: Vector, direction: Vector) -> Vector:
        self.n_gradients += 2
        weights, along = x.astype(self.dtype), direction.astype(self.dtype)
        product = self.rows.add_up(
            _hessian_product, self.architecture, self.formulas, weights, along, self.n_jobs
        )
        product /= self.total_weight
        return product if self._decay is None else product + self._decay * direction

    def run_batches(self, x: NDArray[Any], state: Any, batches: Batches) -> float:
        assert isinstance(self.rows, LocalRows)
        shard, net, (terms, size, rates) = self.rows.part, self.architecture, batches
        decay = np.zeros_like(x) if self._decay is None else self._decay.astype(self.dtype)
        buffers = np.empty(net.scratch_size, self.dtype), np.empty_like(x)
        unfolded = np.empty((2, net.n_weights * (len(self.pieces) > 0)), self.dtype)
        run = sums.run_batches[type(state), self.dtype]
        mean_weight = self.total_weight / len(shard.index)
        steps = max(1, int(LONGEST_CALL / (net.gradient_cost * (size + ROWS))))
        jitter, summed = self.jitter or Jitter(np.zeros(net.sizes[0]), 0.0), 0.0
        for first in range(0, len(rates), steps):
            raise_if_cancelled()
            index = shard.index.take(terms[first * size : (first + steps) * size], mode="wrap")
            problem = x, net.plan, net.features, self.formulas, *shard.arrays, index
            stepping = decay, mean_weight, size, rates[first : first + steps], state
            sharing = self.copies, self.pieces, unfolded
            self._calls += 1
            seed = hash((self._calls, *index[:4].tolist())) % 2**31
            summed += run(
                *problem, *buffers, *stepping, *sharing, *jitter, normal_numbers(self.dtype), seed
            )
        self.n_values += len(terms) / self.n_terms
        self.n_gradients += len(terms) / self.n_terms
        return summed / (mean_weight * len(terms))

    def _evaluate(self, x: Vector, order: int) -> tuple[float, Vector, Matrix]:
        value, gradient, matrix = self.rows.add_up(
            _sums, self.architecture, self.formulas, x.astype(self.dtype), order, self.n_jobs
        )
        self.n_values += 1
        value /= self.total_weight
        if order:
            self.n_gradients += 1
            gradient /= self.total_weight
        if self._decay is not None:
            pull = self._decay * x
            value += 0.5 * float(pull.dot(x))
            if order:
                gradient += pull
        return value, gradient, matrix


def _sums(
    shard: Shard,
    net: Architecture,
    formulas: Matrix,
    weights: NDArray[Any],
    order: int,
    n_jobs: int | None,
) -> Any:
    size, kernel = net.n_weights, sums.add_sums[weights.dtype]
    cost, scratch_size, most_pieces = (
        (net.row_cost, net.gradient_cost, net.gauss_newton_cost)[order],
        net.scratch_size,
        CORES,
    )
    if order == GAUSS_NEWTON:
        scratch_size += size * LINE
        most_pieces = min(CORES, 1 + 2**27 // size**2, 1 + len(shard.index) // (2 * ROWS))

    def add_piece(index: Indices) -> Any:
        scratch = np.empty(scratch_size, weights.dtype)
        gradient = np.zeros(size) if order else _NO_GRADIENT
        matrix = np.zeros((size, size)) if order == GAUSS_NEWTON else _NO_MATRIX
        value = 0.0
        for rows in _short_calls(index, cost):
            raise_if_cancelled()
            value += kernel(
                weights, net.plan, net.features, formulas, shard.table, shard.targets,
                shard.row_weights, rows, scratch, gradient, matrix,
            )  # fmt: skip
        return value, gradient, matrix

    return _on_threads(add_piece, shard.index, cost, most_pieces, n_jobs)


def _hessian_product(
    shard: Shard,
    net: Architecture,
    formulas: Matrix,
    weights: NDArray[Any],
    direction: NDArray[Any],
    n_jobs: int | None,
) -> Any:
    kernel, cost = hessian.add_hessian_product[weights.dtype], 10 * net.row_cost

    def add_piece(index: Indices) -> Vector:
        scratch = np.empty(net.scratch_size + hessian.PLANES * plane_size(net.sizes), weights.dtype)
        product = np.zeros(net.n_weights)
        for rows in _short_calls(index, cost):
            raise_if_cancelled()
            kernel(
                weights,
                net.plan,
                net.features,
                formulas,
                *shard.arrays,
                rows,
                scratch,
                direction,
                product,
            )
        return product

    return _on_threads(add_piece, shard.index, cost, CORES, n_jobs)


def _on_threads(
    add_piece: Any, index: Indices, row_cost: int, most_pieces: int, n_jobs: int | None
) -> Any:
    work = len(index) * row_cost
    if work < 2 * WORTH_A_THREAD or most_pieces == 1:
        return add_piece(index)
    # The calling thread starts first and should end last, or it would have to be woken too.
    count, lead = min(most_pieces, int(work / WORTH_A_THREAD)), int(WORTH_A_THREAD / row_cost)
    ends = [lead + (len(index) - lead) * (k + 1) // count for k in range(count)]
    pieces = [index[first:end] for first, end in pairwise([0, *ends])]
    return reduce(add, parallel_map(add_piece, pieces, n_jobs))


def _short_calls(index: Indices, row_cost: int) -> list[Indices]:
    if len(index) * row_cost < LONGEST_CALL:
        return [index]
    length = ROWS * max(1, int(LONGEST_CALL / (ROWS * row_cost)))
    return [index[first : first + length] for first in range(0, len(index), length)]
