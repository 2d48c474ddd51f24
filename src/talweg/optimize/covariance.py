"""How well the data determine fitted parameters, from the SVD of the Jacobian."""

from math import inf, nan, sqrt
from typing import NamedTuple

import numpy as np

from talweg.optimize.bounds import Mask
from talweg.optimize.functions import Residuals
from talweg.optimize.objective import Matrix, Vector

INVOLVED = 1e-4  # a parameter with a larger share of a direction without effect is undetermined


class Uncertainty(NamedTuple):
    """A parameter that the data do not determine has an infinite variance; a fixed one has none."""

    unit_covariance: Matrix  # (JᵀJ)⁻¹, which holds if each residual has a variance of one
    variance: float  # of a residual, as the fit shows it
    remark: str

    @property
    def covariance(self) -> Matrix:
        unit = self.unit_covariance
        return np.where(np.isinf(unit) | (unit == 0), unit, unit * self.variance)


def estimate_uncertainty(objective: Residuals, x: Vector) -> Uncertainty:
    residuals, jacobian = objective.as_given(x)
    normal = jacobian.T @ jacobian
    if not np.isfinite(normal).all():
        return Uncertainty(np.full((x.size, x.size), nan), nan, "")
    box, lengths = objective.box, np.sqrt(normal.diagonal())
    free = np.full(x.size, True) if box is None else box.low < box.high
    idle = free & ~(lengths * objective.sizes(x) > objective.epsilon * np.abs(residuals).max())
    used = free & ~idle
    # With columns of equal length, the rank does not depend on the parameters' units.
    squares, vectors = np.linalg.eigh(
        normal[used][:, used] / np.outer(lengths[used], lengths[used])
    )
    values, directions = np.sqrt(squares), vectors.T
    if squares.min(initial=1) < 1e-6:  # squaring has left fewer than ten digits
        _, values, directions = np.linalg.svd(np.linalg.qr(jacobian[:, used] / lengths[used], "r"))
        values = np.pad(values, (0, len(directions) - len(values)))
    errors = np.maximum(objective.column_errors[used], sqrt(len(residuals)) * objective.epsilon)
    real = values > 10 * np.linalg.norm(directions * errors, axis=1)
    root, tangled = np.zeros((real.sum(), x.size)), np.full(x.size, False)
    root[:, used] = directions[real] / values[real, None] / lengths[used]
    tangled[used] = np.linalg.norm(directions[~real], axis=0) > INVOLVED
    unit, unknown = root.T @ root, idle | tangled
    unit[np.outer(unknown, free) | np.outer(free, unknown)] = inf
    remark = f" The data cannot tell {_named(tangled)} apart." if tangled.any() else ""
    remark += f" The residuals do not depend on {_named(idle)} here." if idle.any() else ""
    return Uncertainty(unit, _variance(objective, residuals, len(root)), remark)


def _variance(objective: Residuals, residuals: Vector, rank: int) -> float:
    """For a robust loss, the variance that plain least squares would need to be as precise.

    That is the estimate of Huber 1981, section 7.6, with its correction for small samples.
    """
    count = len(residuals)
    if count <= rank:
        return inf
    if objective.loss is None:
        return float(residuals @ residuals) / (count - rank)
    pull, stiffness = objective.loss.influence(residuals)
    if not (mean := stiffness.mean()) > 0:
        return inf
    correction = 1 + rank / count * stiffness.var() / mean**2
    return float((correction / mean) ** 2 * (pull @ pull)) / (count - rank)


def _named(parameters: Mask) -> str:
    *names, last = (f"x[{i}]" for i in np.flatnonzero(parameters))
    if len(names) > 8:
        names, last = names[:8], f"{len(names) - 7} more"
    return f"{', '.join(names)} and {last}" if names else last
