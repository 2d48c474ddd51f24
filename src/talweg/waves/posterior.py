"""Bayesian linear regression on fixed units, from one eigendecomposition.

Each weight has a standard normal prior, and each row a noise of known relative size. The evidence
scales that noise for each target, which costs next to nothing once the spectrum is known.
"""

from collections.abc import Callable

import numpy as np

from talweg.optimize.objective import Indices, Matrix, Vector

LEAST_NOISE = 2e-15  # Below this share of the largest eigenvalue, the spectrum is only rounding.


class Posterior:
    """`units` is [row, unit] and `noise` has a variance for each row.

    For each target, that noise is multiplied by whichever of `factors` the evidence prefers. The
    prior and the noise together then get the likeliest of all `scales`.
    """

    def __init__(self, units: Matrix, targets: Matrix, noise: Vector, factors: Vector) -> None:
        self._root = np.sqrt(noise)[:, None]
        self._units, targets = units / self._root, targets / self._root
        self._is_complete = len(units) <= units.shape[1]  # whether the basis spans all rows
        values, self._basis, self._to_weights = _decompose(self._units)
        self._values, self._projected = values[:, None], self._basis.T @ targets
        self._rest = (targets - self._basis @ self._projected) * (not self._is_complete)

        factors, n_rows = np.maximum(factors, LEAST_NOISE * values[-1]), len(units)
        totals = self._values + factors
        squares = (1 / totals).T @ self._projected**2
        squares += (self._rest**2).sum(axis=0) / factors[:, None] + 1e-200
        volumes = np.log(totals).sum(axis=0) + (n_rows - len(values)) * np.log(factors)
        best = np.argmin(n_rows * np.log(squares) + volumes[:, None], axis=0)
        self.factors: Vector = factors[best]
        self.scales: Vector = squares[best, np.arange(len(best))] / n_rows
        self._inverses = 1 / (self._values + self.factors)

    def weights(self) -> Matrix:
        """The posterior mean, as [unit, target]."""
        return self._to_weights(self._inverses * self._projected)

    def draws(self, count: int, rng: np.random.Generator) -> Matrix:
        """Draws of the weights less their mean, as [unit, draw], for a scale of one.

        A draw from the prior is corrected by the fit to its own noisy values (Matheron's rule).
        """
        factor = np.median(self.factors)
        noise, prior = (rng.standard_normal((size, count)) for size in self._units.shape)
        projected = self._basis.T @ (self._units @ prior + np.sqrt(factor) * noise)
        return prior - self._to_weights(projected / (self._values + factor))

    def leave_out(self, groups: Indices) -> tuple[Matrix, Matrix]:
        """Each row's error and its variance, had no row of its group been seen."""
        basis, inverses = self._basis, self._inverses
        solved = basis @ (inverses * self._projected) + self._rest / self.factors
        diagonal = basis**2 @ inverses
        if not self._is_complete:
            diagonal += np.maximum(1 - (basis**2).sum(axis=1), 0)[:, None] / self.factors
        errors, variances = solved / diagonal, 1 / diagonal
        for group in np.flatnonzero(np.bincount(groups) > 1):
            rows = np.flatnonzero(groups == group)
            part = basis[rows]
            rest = (np.eye(len(rows)) - part @ part.T) * (not self._is_complete)
            for factor, first in zip(*np.unique(self.factors, return_index=True), strict=True):
                cells = np.ix_(rows, self.factors == factor)
                covariance = np.linalg.inv(part * inverses[:, first] @ part.T + rest / factor)
                errors[cells] = covariance @ solved[cells]
                variances[cells] = np.abs(covariance.diagonal())[:, None]
        return errors * self._root, variances * self._root**2 * self.scales


def _decompose(units: Matrix) -> tuple[Vector, Matrix, Callable[[Matrix], Matrix]]:
    """The eigenvalues and eigenvectors U of `units @ units.T`, and the product with `units.T @ U`.

    The smaller of the two products is decomposed.
    """
    if len(units) <= units.shape[1]:
        values, basis = np.linalg.eigh(units @ units.T)
        return values.clip(0), basis, lambda columns: units.T @ (basis @ columns)
    values, vectors = np.linalg.eigh(units.T @ units)
    kept = values > LEAST_NOISE * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    roots = np.sqrt(values)
    return values, units @ (vectors / roots), lambda columns: vectors * roots @ columns
