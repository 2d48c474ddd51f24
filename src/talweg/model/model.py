"""A fitted model: columns in, predictions out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.compiled.threads import parallel_map
from talweg.data.columns import refuse_infinity
from talweg.data.coverage import Coverage
from talweg.data.forms import Form
from talweg.data.schema import Schema
from talweg.losses.loss import Loss
from talweg.model.member import Member
from talweg.model.spread import Spread
from talweg.model.summary import Summary
from talweg.model.territory import Territory
from talweg.optimize.objective import Matrix

CHUNK_WORK = 5e7  # multiply-adds: enough to dwarf the interpreter's share
CHUNK_CELLS = 2**18  # A converted chunk of so many cells stays in the cache.


@dataclass(frozen=True)
class Model:
    """A committee of networks, perhaps of one.

    Methods take the result of `schema.matrix`, and return a column for each target or class.
    """

    schema: Schema
    loss: Loss
    members: list[Member]
    spread: Spread | None = None
    summary: Summary = field(default_factory=Summary, repr=False)
    coverage: tuple[Coverage, ...] = field(default=(), repr=False, kw_only=True)  # one for each fit
    form: Form | None = field(default=None, kw_only=True)
    smooth: bool = False  # whether it computes in float64, whatever its weights are kept in
    territory: Territory | None = None

    def outside_range(self, matrix: NDArray[Any], X: Any = None) -> NDArray[np.bool_]:
        """Whether each row has a cell outside the training range, or lies in a hole inside it."""
        outside: Any = self.schema.outside_range(matrix, X).any(axis=1)
        return outside if self.territory is None else outside | self.territory.is_far(matrix)

    def predict(self, matrix: NDArray[Any], n_jobs: int | None = None) -> Matrix:
        """The targets, or the probability of each class."""
        members, result = self.working, np.empty((len(matrix), self.schema.n_outputs))

        def fill(table: Matrix, rows: slice) -> None:
            if len(members) == 1:
                members[0].predict(table, result[rows])
            else:
                result[rows] = blend(members, table)[0]

        self._in_chunks(fill, matrix, n_jobs)
        return result

    def predict_with_std(
        self, matrix: NDArray[Any], n_jobs: int | None = None
    ) -> tuple[Matrix, Matrix]:
        """The predictions, and the standard deviation of their errors."""
        spread = self._require_spread()
        mean, std = (np.empty((len(matrix), self.schema.n_outputs)) for _ in range(2))

        def fill(table: Matrix, rows: slice) -> None:
            mean[rows], disagreement = blend(self.working, table, with_variance=True)
            std[rows] = np.sqrt(sum(spread.variances(table, mean[rows], disagreement)))

        self._in_chunks(fill, matrix, n_jobs)
        return mean, std

    def function_std(self, matrix: NDArray[Any], n_jobs: int | None = None) -> Matrix:
        """The standard deviation of the predictions' errors, without the noise in the targets."""
        doubt, std = self._require_spread().doubt, np.empty((len(matrix), self.schema.n_outputs))

        def fill(table: Matrix, rows: slice) -> None:
            mean, variance = blend(self.working, table, with_variance=True)
            std[rows] = np.sqrt(variance + (doubt.variance(table, mean) if doubt else 0))

        self._in_chunks(fill, matrix, n_jobs)
        return std

    def predict_with_interval(
        self, matrix: NDArray[Any], coverage: float, n_jobs: int | None = None
    ) -> tuple[Matrix, Matrix, Matrix]:
        """The predictions, and low and high bounds that hold the share `coverage` of targets."""
        spread = self._require_spread()
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}.")
        mean, low, high = (np.empty((len(matrix), self.schema.n_outputs)) for _ in range(3))

        def fill(table: Matrix, rows: slice) -> None:
            mean[rows], disagreement = blend(self.working, table, with_variance=True)
            variances = spread.variances(table, mean[rows], disagreement)
            low[rows] = spread.quantile((1 - coverage) / 2, mean[rows], *variances)
            high[rows] = spread.quantile((1 + coverage) / 2, mean[rows], *variances)

        self._in_chunks(fill, matrix, n_jobs)
        return mean, low, high

    def input_gradient(self, matrix: NDArray[Any], n_jobs: int | None = None) -> NDArray[Any]:
        """The derivative of `predict`, as [row, output, column]. It is 0 for text and at gaps."""
        result = np.empty((len(matrix), self.schema.n_outputs, matrix.shape[1]))

        def fill(table: Matrix, rows: slice) -> None:
            result[rows] = sum(m.share * m.input_gradient(table) for m in self.working)

        self._in_chunks(fill, matrix, n_jobs)
        return result

    def _require_spread(self) -> Spread:
        if self.schema.classes is not None:
            raise ValueError("A classifier has probabilities, not error bars.")
        if self.spread is None:
            raise ValueError(
                "This model has no error bars, since no rows were held out to calibrate them. "
                "Fit it with early stopping on, with X_val and y_val, or with solver='auto'."
            )
        return self.spread

    @cached_property
    def working(self) -> list[Member]:
        """Float32's rounding would swamp the differences that other optimizers take."""
        if not self.smooth:
            return self.members
        return [replace(m, weights=m.weights.astype(np.float64)) for m in self.members]

    @cached_property
    def _chunk_rows(self) -> int:
        row_cost = min(member.architecture.row_cost for member in self.members)
        return 128 * max(
            1, int(min(CHUNK_WORK / row_cost, CHUNK_CELLS / len(self.schema.columns)) / 128)
        )

    def _in_chunks(
        self, fill: Callable[[Matrix, slice], None], matrix: NDArray[Any], n_jobs: int | None
    ) -> None:
        size = self._chunk_rows

        def fill_chunk(first: int) -> None:
            rows = slice(first, first + size)
            chunk = np.asarray(matrix[rows], np.float64)
            fill(chunk if chunk.flags.forc else chunk.copy("K"), rows)

        try:
            parallel_map(fill_chunk, range(0, len(matrix), size), n_jobs)
        except OverflowError:
            refuse_infinity(matrix, self.schema.columns)
            raise


def blend(
    members: Sequence[Member], table: Matrix, with_variance: bool = False
) -> tuple[Matrix, Any]:
    """The members' weighted mean prediction, and if asked the variance among them."""
    tables = {key: m.extend(table) for key, m in {m.derived: m for m in members}.items()}
    mean = members[0].predict_extended(tables[members[0].derived])
    squares, total = np.zeros_like(mean), members[0].share
    for member in members[1:]:
        # A running mean stays exact where the members agree, and never leaves their range.
        difference = member.predict_extended(tables[member.derived]) - mean
        total += member.share
        mean += member.share / total * difference
        if with_variance:
            squares += member.share * (1 - member.share / total) * difference**2
    return mean, squares if with_variance else None
