"""What an estimator keeps of its held-out rows: their numbers and predictions, but no cells."""

import zlib
from typing import NamedTuple

import numpy as np

from talweg.auto.result import Fit
from talweg.data.examples import Split, held_out_rows
from talweg.losses.loss import Scored
from talweg.network.rows import Rows, Shard
from talweg.optimize.objective import Indices, Matrix, Vector


class HeldOut(NamedTuple):
    n_rows: int  # of the table that they were taken from
    folds: list[Indices]  # the rows' numbers in it
    predicted: Matrix
    row_weights: Vector
    checksum: int  # of their targets

    @classmethod
    def of(cls, fit: Fit) -> "HeldOut | None":
        if fit.held_out is None or (held := fit.splits[0].held) is None:
            return None
        rows, predicted = fit.held_out
        folds = [split.scored.row_numbers() for split in fit.splits if split.scored]
        return cls(held.add_up(_length), folds, predicted, rows.row_weights, _checksum(rows))

    def by_row(self) -> Matrix:
        """A line for each row of the table. It is NaN for a row that was never held out."""
        predicted = np.full((self.n_rows, self.predicted.shape[1]), np.nan)
        predicted[np.concatenate(self.folds)] = self.predicted
        return predicted

    def find(self, rows: Rows) -> tuple[list[Split], Scored] | None:
        """The splits and the scored rows of the fit, if these are its rows in the same order."""
        splits = [
            Split(rows.map(_pick, fold, False), rows.map(_pick, fold, True), self.n_rows)
            for fold in self.folds
        ]
        if any(s.held.add_up(Shard.size)[0] == 0 for s in splits if s.held is not None):
            return None
        found = held_out_rows(splits)
        if _checksum(found) != self.checksum:
            return None
        found.row_weights = self.row_weights
        return splits, Scored(found, self.predicted)


def _length(shard: Shard) -> int:
    return len(shard.table)


def _pick(shard: Shard, numbers: Indices, inside: bool) -> Shard:
    return shard.subset(np.isin(shard.row_numbers(), numbers) == inside)


def _checksum(shard: Shard) -> int:
    return zlib.crc32(shard.chosen(shard.targets).tobytes())
