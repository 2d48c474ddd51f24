"""SciPy's robust losses. Each gives ρ(z) and its first two derivatives, for z = (r / f_scale)²."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from talweg.optimize.method import check_choice, check_positive
from talweg.optimize.objective import Vector


def soft_l1(z: Vector) -> Any:
    root = np.sqrt(1 + z)
    return 2 * z / (root + 1), 1 / root, -0.5 / root**3


def huber(z: Vector) -> Any:
    root = np.sqrt(np.maximum(z, 1))
    return np.where(z > 1, 2 * root - 1, z), 1 / root, np.where(z > 1, -0.5 / root**3, 0)


def cauchy(z: Vector) -> Any:
    return np.log1p(z), 1 / (1 + z), -1 / (1 + z) ** 2


def arctan(z: Vector) -> Any:
    return np.arctan(z), 1 / (1 + z * z), -2 * z / (1 + z * z) ** 2


LOSSES = {"linear": None, "soft_l1": soft_l1, "huber": huber, "cauchy": cauchy, "arctan": arctan}


@dataclass(frozen=True)
class RobustLoss:
    rho: Callable[[Vector], Any]
    scale: float

    def soften(self, residuals: Vector) -> tuple[Vector, Vector]:
        """Residuals whose plain squares are the loss, and their slopes against the given ones.

        With these, a robust fit is an ordinary problem of least squares.
        """
        z = (residuals / self.scale) ** 2
        rho, slope, _ = self.rho(z)
        shrinkage = np.sqrt(np.where(rho > 0, rho / z, slope))
        return shrinkage * residuals, slope / shrinkage

    def influence(self, residuals: Vector) -> tuple[Vector, Vector]:
        """The first and second derivatives of each residual's share of the cost."""
        z = (residuals / self.scale) ** 2
        _, slope, bend = self.rho(z)
        return slope * residuals, slope + 2 * z * bend


def robust_loss(loss: str | Callable[[Vector], Any], f_scale: float) -> RobustLoss | None:
    """The loss with this name, or the user's own ρ. None stands for plain squares."""
    check_positive("f_scale", f_scale)
    if callable(loss):
        return RobustLoss(loss, f_scale)
    check_choice("loss", loss, LOSSES)
    return RobustLoss(rho, f_scale) if (rho := LOSSES[loss]) else None
