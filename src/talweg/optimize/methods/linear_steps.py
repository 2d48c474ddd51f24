"""The step d that minimizes |r + Jd|² within a trust region |Dd| ≤ radius (Moré 1978)."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import lapack

from talweg.optimize.objective import Matrix, Vector, norm

WELL_POSED = 1e-10  # the least eigenvalue of the scaled JᵀJ that leaves a step some six digits


class LinearSolver(ABC):
    least = 0.0  # about the least eigenvalue of JᵀJ, with J's columns scaled to a length of one

    def within(self, residuals: Vector, radius: float) -> tuple[Vector, float]:
        """The best step that is not much longer than `radius`, and its damping λ."""
        slopes, damping = self._slopes(residuals), 0.0
        for _ in range(30):  # Newton's method on 1 / length, which is nearly linear in λ
            step, length = self._step(slopes, damping)
            if not length > 1.05 * radius:
                break
            damping += (length / radius - 1) / self._shrinking(length)
        return step, damping

    @abstractmethod
    def _slopes(self, residuals: Vector) -> Vector:
        """The gradient Jᵀr, in the solver's own coordinates."""

    @abstractmethod
    def _step(self, slopes: Vector, damping: float) -> tuple[Vector, float]:
        """The solution of (JᵀJ + λD²)d = −Jᵀr, and |Dd|."""

    @abstractmethod
    def _shrinking(self, length: float) -> float:
        """How fast the logarithm of the last step's length falls as λ grows."""


def linear_solver(jacobian: Matrix, normal: Matrix, scale: Vector, errors: Vector) -> LinearSolver:
    """The normal equations, which are fast, unless squaring the condition number loses the answer.

    `normal` is JᵀJ, `scale` is the diagonal of D, and `errors` are relative to J's columns.
    """
    solver: LinearSolver = _Cholesky(jacobian, normal, scale)
    if not (least := solver.least) > WELL_POSED:
        solver = _Orthogonal(jacobian, scale, errors)
        solver.least = least
    return solver


class _Cholesky(LinearSolver):
    def __init__(self, jacobian: Matrix, normal: Matrix, scale: Vector) -> None:
        self.jacobian, self.scale, self.lengths = jacobian, scale, np.sqrt(normal.diagonal())
        self.matrix = (normal / self.lengths / self.lengths[:, None]).T  # in LAPACK's order
        self.undamped, failed = lapack.dpotrf(self.matrix)
        if not failed and self.lengths.all():
            self.least = lapack.dpocon(self.undamped, 1.0)[0]

    def _slopes(self, residuals: Vector) -> Vector:
        return residuals @ self.jacobian / self.lengths

    def _step(self, slopes: Vector, damping: float) -> tuple[Vector, float]:
        self.factor = self.undamped
        if damping:
            damped = self.matrix.copy(order="F")
            damped.flat[:: len(slopes) + 1] += damping * (self.scale / self.lengths) ** 2
            self.factor = lapack.dpotrf(damped, overwrite_a=True)[0]
        step = lapack.dpotrs(self.factor, slopes)[0] / -self.lengths
        self.scaled = self.scale * step
        return step, norm(self.scaled)

    def _shrinking(self, length: float) -> float:
        pull = self.scaled / length * self.scale / self.lengths
        return pull.dot(lapack.dpotrs(self.factor, pull)[0])


class _Orthogonal(LinearSolver):
    """By the SVD of J, which begins with its QR decomposition. Directions of noise are left out."""

    def __init__(self, jacobian: Matrix, scale: Vector, errors: Vector) -> None:
        left, values, right = np.linalg.svd(jacobian / scale, full_matrices=False)
        noise = np.linalg.norm(right * errors * np.linalg.norm(right.T * values, axis=1), axis=1)
        real = values > np.maximum(noise, 1e-15 * values[0])
        self.left, self.values, self.right = left[:, real], values[real], right[real] / scale

    def _slopes(self, residuals: Vector) -> Vector:
        return residuals @ self.left * self.values

    def _step(self, slopes: Vector, damping: float) -> tuple[Vector, float]:
        self.stiffness = self.values**2 + damping
        self.scaled = slopes / -self.stiffness
        return self.scaled @ self.right, norm(self.scaled)

    def _shrinking(self, length: float) -> float:
        unit = self.scaled / length
        return unit.dot(unit / self.stiffness)
