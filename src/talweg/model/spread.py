"""Error bars, calibrated on held-out rows."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from talweg.losses.link import LARGEST_LOG
from talweg.model.doubt import Doubt
from talweg.model.member import Member
from talweg.optimize.objective import Matrix, Vector


class Ignorance(NamedTuple):
    """The variance that a gap or an unknown level adds, for each column that had none in training.

    For a target on a log scale it is relative to the square of the prediction.
    """

    gaps: Matrix  # [column, target]
    levels: Matrix
    is_relative: Vector

    def variance(self, table: Matrix, mean: Matrix) -> Matrix:
        variance = np.isnan(table) @ self.gaps
        if self.levels.any():
            variance += (table < 0) @ self.levels
        return variance * np.where(self.is_relative, mean**2, 1)


@dataclass(frozen=True)
class Spread:
    """The variance of the error adds up the noise, disagreement, doubt and ignorance.

    `noise` predicts a variance from the columns and the predictions, side by side. The share
    `levels[i]` of held-out targets lay below the prediction plus `scores[i]` standard deviations.
    A floor above zero marks a positive target, for which those are counted on a log scale.
    """

    noise: Member
    levels: Vector
    scores: Matrix
    floor: Vector  # of the bounds
    ignorance: Ignorance | None = None
    doubt: Doubt | None = None

    def variances(self, table: Matrix, mean: Matrix, disagreement: Matrix) -> tuple[Matrix, Matrix]:
        """The variance that was calibrated on held-out rows, and that from ignorance."""
        known = self.noise.predict(np.hstack([table, mean])) + disagreement
        if self.doubt is not None:
            known += self.doubt.variance(table, mean)
        unknown = self.ignorance.variance(table, mean) if self.ignorance else np.zeros_like(mean)
        return known, unknown

    def quantile(self, level: float, mean: Matrix, known: Matrix, unknown: Matrix) -> Matrix:
        """The bound below which the share `level` of new targets lies."""
        normal, middle = NormalDist().inv_cdf(level), self._score(0.5)
        reach = self._score(level) - middle
        # Past the last held-out row nothing was seen, so a normal tail continues the curve.
        seen = NormalDist().inv_cdf(self.levels[0 if level < 0.5 else -1])
        reach *= max(1.0, normal / seen) if seen else 1.0
        margin = np.sqrt(reach**2 * known + normal**2 * unknown)
        shift, is_positive = middle * np.sqrt(known) + np.sign(normal) * margin, self.floor > 0
        bounds = mean + shift
        if is_positive.any():
            ratios = np.exp(np.minimum(shift * log_slope(mean, known + unknown), LARGEST_LOG / 2))
            bounds = np.where(is_positive, mean * ratios, bounds)
        return np.maximum(bounds, self.floor)

    def _score(self, level: float) -> Vector:
        return np.array([np.interp(level, self.levels, scores) for scores in self.scores.T])


def log_slope(mean: Matrix, variance: Matrix) -> Matrix:
    """A log-normal target's standard deviation on the log scale, over its plain one."""
    variance = np.maximum(variance, 1e-300)
    log_ratio = np.log(variance) - 2 * np.log(np.maximum(mean, 1e-300))
    return np.sqrt(np.logaddexp(0, log_ratio) / variance)
