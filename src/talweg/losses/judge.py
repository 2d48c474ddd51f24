"""Comparing predictions by the user's loss."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.data.examples import Examples
from talweg.losses.loss import Loss, average
from talweg.network.rows import Shard
from talweg.optimize.objective import Matrix, Vector

PARTS = 5


class Judge(NamedTuple):
    """A loss in units that make targets count alike. A constant prediction of numbers scores ½."""

    loss: Loss
    units: Vector
    blind_score: float  # of a prediction that ignores the inputs

    @classmethod
    def of(cls, loss: Loss, examples: Examples) -> "Judge":
        sample, schema = examples.sample, examples.schema
        actual = sample.targets
        if actual.shape[1] < schema.n_outputs:
            counts = np.bincount(actual[:, 0].astype(np.intp), sample.weights(), schema.n_outputs)
            constant = counts / counts.sum()
        else:
            constant = np.nanmedian(actual, axis=0) if loss.is_robust else average(actual, sample)
        blind = average(
            loss.values(np.broadcast_to(constant, (len(actual), len(constant))), actual), sample
        )
        units = np.where(blind > 0, 2 * blind, 1) if schema.classes is None else np.ones_like(blind)
        return cls(loss, units, float((blind / units).sum()))

    def scores(self, predicted: NDArray[Any], targets: Matrix) -> NDArray[Any]:
        """The score of each [..., row, target]; 0 at a gap."""
        return np.where(np.isnan(targets), 0, self.loss.values(predicted, targets) / self.units)

    def part_scores(self, predicted: Matrix, rows: Shard) -> Vector:
        """The weighted sum of the scores in each of `parts`."""
        scores = self.scores(predicted, rows.targets).sum(axis=1) * rows.weights()
        return np.bincount(parts(len(scores)), scores, PARTS).astype(float)


def parts(n_rows: int) -> NDArray[np.intp]:
    """A part for each held-out row. Whatever is chosen for one part is chosen on the others."""
    return np.arange(n_rows) % PARTS
