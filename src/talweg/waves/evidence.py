"""The chance of the targets under a kernel (Rasmussen and Williams 2006, chapter 5).

Each target's mean is integrated out, and its scale is the likeliest that leaves enough noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from talweg.optimize.objective import Matrix, Vector
from talweg.waves.kernel import Kernel, Sample, Settings, Spectrum

# Float64 cannot factorize a covariance whose noise is a smaller share of its trace.
ROUNDING = 2e-15
COUNTED_TARGETS = 8  # Among many targets, the first so many stand for the rest.


class Factorization(NamedTuple):
    settings: Settings
    value: float  # minus the logarithm of the chance
    precision: Matrix  # the inverse covariance, with the mean projected out
    solved: Matrix  # `precision` times the targets, over the roots of their scales
    strain: float  # the value's derivative by the logarithm of the least scales
    scaled: Matrix  # the inputs over their lengths
    parts: list[Matrix | None]  # of the covariance, one for each amplitude
    by_distance: Matrix  # the covariance's derivative by the squared scaled distance
    variances: Vector  # of each column of the basis
    spectrum: Spectrum


class Evidence:
    """Calling it gives the objective of the search for `x`, and its gradient."""

    def __init__(self, kernel: Kernel, sample: Sample) -> None:
        self.kernel, self.sample = kernel, sample
        inputs, groups = sample.inputs, sample.groups
        angles = inputs[:, kernel.curved, None] * kernel.frequencies
        waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(len(inputs), -1)
        # This basis spans the linear and the additive part.
        self.basis = np.hstack([inputs, waves])
        phases = None if kernel.parity is None else inputs @ kernel.parity
        self._fixed_parts = (
            1.0 * (groups[:, None] == groups) if kernel.has_groups else None,
            None if phases is None else np.cos(phases[:, None] - phases),
        )

    def __call__(self, x: Vector) -> tuple[float, Vector]:
        try:
            at = self.factorize(x)
        except np.linalg.LinAlgError:
            return np.inf, np.zeros_like(x)
        sample, scaled, n_inputs = self.sample, at.scaled, at.scaled.shape[1]
        # The value changes by the sum of `weight` times the change of the covariance.
        weight = 0.5 * (at.solved.shape[1] * at.precision - at.solved @ at.solved.T)
        pull = weight * at.by_distance
        by_rate = 4 * (pull.sum(axis=1) @ scaled**2 - (pull @ scaled * scaled).sum(axis=0))
        weight.flat[:: len(weight) + 1] += ROUNDING * np.trace(weight)
        by_basis = np.einsum("ij,ij->j", weight @ self.basis, self.basis) * at.variances
        by_wave = by_basis[n_inputs:].reshape(*at.spectrum.variances.shape, 2).sum(axis=2)
        noises = np.exp(at.settings.noises)
        gradient: Vector = np.concatenate(
            [
                [0.0 if part is None else np.vdot(weight, part) for part in at.parts],
                noises * (sample.noise_shapes @ weight.diagonal() - at.strain / noises.sum()),
                [np.vdot(by_wave, at.spectrum.by_smoothness)],
                np.bincount(sample.columns, by_rate),
                np.bincount(sample.columns, by_basis[:n_inputs]),
                by_wave.sum(axis=1),
                (by_wave * at.spectrum.by_bandwidth).sum(axis=1),
            ]
        )
        penalty, slope = self.kernel.penalty(x)
        return at.value + penalty, self.kernel.pull_back(gradient) + slope

    def factorize(self, x: Vector) -> Factorization:
        sample, settings = self.sample, self.kernel.settings(x)
        amplitudes, spectrum = np.exp(settings.amplitudes), self.kernel.spectrum(settings)
        scaled = sample.inputs * np.exp(settings.rates)[sample.columns]
        products = scaled @ scaled.T
        norms = products.diagonal()
        squares = np.clip(norms[:, None] + norms - 2 * products, 0, 2000)
        gaussian = amplitudes[0] * np.exp(-0.5 * np.minimum(squares, 200))
        reach = np.sqrt(5 * squares)
        decay = amplitudes[1] * np.exp(-reach)
        near = decay * (1 + reach)
        parts: list[Matrix | None] = [gaussian, near + 5 / 3 * decay * squares]
        for amplitude, part in zip(amplitudes[2:], self._fixed_parts, strict=True):
            parts.append(None if part is None else amplitude * part)
        slopes = np.exp(settings.slopes)[sample.columns]
        variances = np.concatenate([slopes, spectrum.variances.repeat(2)])
        weighted = self.basis * np.sqrt(variances)
        covariance = sum((part for part in parts if part is not None), weighted @ weighted.T)
        noise = np.exp(settings.noises) @ sample.noise_shapes
        covariance.flat[:: len(noise) + 1] += noise + ROUNDING * (
            np.trace(covariance) + noise.sum()
        )
        least_scales = sample.least_noise / np.exp(settings.noises).sum()
        likelihood = _restricted_likelihood(covariance, sample.targets, least_scales)
        by_distance = -0.5 * gaussian - 5 / 6 * near
        return Factorization(settings, *likelihood, scaled, parts, by_distance, variances, spectrum)

    def information(self, at: Factorization) -> Vector:
        """The eigenvalues of the rows' information about the settings, in units of the prior's.

        It is the average of the observed and the expected
        (Gilmour, Thompson and Cullis 1995), which needs no product of two matrices.
        """
        sample, scaled, spectrum = self.sample, at.scaled, at.spectrum
        n_rows, n_inputs = scaled.shape
        merge = sample.columns[:, None] == np.arange(len(at.settings.rates))
        information = []
        for solved in at.solved.T[:COUNTED_TARGETS]:
            pull = at.by_distance * solved
            by_rate = pull.sum(axis=1)[:, None] * scaled**2 - 2 * scaled * (pull @ scaled)
            by_basis = self.basis * (solved @ self.basis * at.variances)
            by_wave = by_basis[:, n_inputs:].reshape(n_rows, *spectrum.variances.shape, 2).sum(3)
            changes = np.column_stack(  # each derivative of the covariance, times `solved`
                [
                    *(0 * solved if part is None else part @ solved for part in at.parts),
                    sample.noise_shapes.T * np.exp(at.settings.noises) * solved[:, None],
                    (by_wave * spectrum.by_smoothness).sum(axis=(1, 2)),
                    2 * (by_rate + pull @ scaled**2) @ merge,
                    by_basis[:, :n_inputs] @ merge,
                    by_wave.sum(axis=2),
                    (by_wave * spectrum.by_bandwidth).sum(axis=2),
                ]
            )
            changes = self.kernel.pull_back(changes) * self.kernel.prior_stds
            information.append(0.5 * changes.T @ at.precision @ changes)
        return np.linalg.eigvalsh(np.mean(information, axis=0) * at.solved.shape[1]).clip(0)


def _restricted_likelihood(
    covariance: Matrix, targets: Matrix, least_scales: Vector
) -> tuple[float, Matrix, Matrix, float]:
    """The four fields of a factorization from `value` on. It overwrites `covariance`."""
    factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    log_determinant = 2 * np.log(factor.diagonal()).sum()
    root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    ones = root.sum(axis=1)
    root -= np.outer(ones, ones @ root / (ones @ ones))
    whitened, freedom = root @ targets, len(targets) - 1
    squares = (whitened**2).sum(axis=0) + 1e-200
    scales = np.maximum(squares / freedom, least_scales)
    strain = (freedom - squares / scales).sum()
    value = len(scales) * (log_determinant + np.log(ones @ ones)) + freedom * np.log(scales).sum()
    return (value - strain) / 2, root.T @ root, root.T @ whitened / np.sqrt(scales), strain / 2
