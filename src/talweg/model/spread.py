"""Error bars, calibrated on held-out rows."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from talweg.model.member import Member
from talweg.optimize.objective import Matrix, Vector


@dataclass(frozen=True)
class Spread:
    """The variance of the error is the noise plus the committee's disagreement.

    `noise` predicts a variance from the columns and the predictions, side by side.
    `scores[i]` is the number of standard deviations that covered the share `levels[i]` of rows.
    """

    noise: Member
    levels: Vector
    scores: Matrix

    def std(self, table: Matrix, mean: Matrix, disagreement: Matrix) -> Matrix:
        return np.sqrt(self.noise.predict(np.hstack([table, mean])) + disagreement)

    def reach(self, coverage: float) -> Vector:
        """How many standard deviations an interval extends each way, for each target."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}.")
        # Past the last held-out row nothing was seen, so a normal tail continues the curve.
        wanted, seen = (NormalDist().inv_cdf((1 + p) / 2) for p in (coverage, self.levels[-1]))
        return max(1, wanted / seen) * np.array(
            [np.interp(coverage, self.levels, s) for s in self.scores.T]
        )
