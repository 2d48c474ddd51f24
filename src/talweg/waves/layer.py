"""Waves whose sum, with independent normal heights, has about a kernel's covariance.

Many frequencies are drawn from the kernel's spectrum (Rahimi and Recht 2007). Those are kept that
the rows can tell most about, with weights that make up for the choice (Bach 2017).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri

from talweg.optimize.objective import Matrix, Vector
from talweg.waves.evidence import Evidence, Factorization

FREQUENCIES = 192, 640  # at least and at most; each has a sine and a cosine unit
FOR_EACH_FREEDOM = 5  # frequencies for each degree of freedom of the fit
POOL = 3  # So many times the wanted frequencies are drawn from each of the two spectra.
# Exact data are fitted with the help of rare short waves, so both spectra are drawn too widely.
WIDENING, GAMMA_SHAPE = 2.0, 0.3
SLOW = 1e-5  # sin(εz)/ε is z to ten digits, so one slow wave carries a linear term


class Layer(NamedTuple):
    """Unit j is `heights[j] × sin(inputs @ frequencies[:, j] + phases[j])`."""

    frequencies: Matrix
    phases: Vector
    heights: Vector

    def __call__(self, inputs: Matrix) -> Matrix:
        return np.sin(inputs @ self.frequencies + self.phases) * self.heights


def draw_layer(
    evidence: Evidence, at: Factorization, n_rows: int, rng: np.random.Generator
) -> Layer:
    """A layer for `n_rows` rows, of which `evidence` may have seen only some."""
    kernel, sample, settings = evidence.kernel, evidence.sample, at.settings
    noise = np.exp(settings.noises) @ sample.noise_shapes
    freedom = (len(noise) - noise @ at.precision.diagonal()) * np.sqrt(n_rows / len(noise))
    count = int(np.clip(FOR_EACH_FREEDOM * freedom, *FREQUENCIES))

    axes, amplitudes = np.eye(len(sample.columns)), np.exp(settings.amplitudes)
    rates = np.exp(settings.rates)[sample.columns]
    parts = [
        _gaussian_spectrum(amplitudes[0], rates, POOL * count, rng),
        _matern_spectrum(amplitudes[1], rates, POOL * count, rng),
        (np.kron(axes[kernel.curved], kernel.frequencies[:, None]), at.spectrum.variances.ravel()),
    ]
    if kernel.parity is not None:
        parts.append((kernel.parity[None], amplitudes[3:]))
    frequencies, variances = map(np.concatenate, zip(*parts, strict=True))

    angles = sample.inputs @ frequencies.T
    seen = sum((wave * (at.precision @ wave)).sum(0) for wave in (np.sin(angles), np.cos(angles)))
    # The root hedges for the rows that the search has not seen.
    chances = np.sqrt(np.maximum(variances * seen, 1e-30))
    for _ in range(10):
        chances = np.minimum(chances * count / chances.sum(), 1)
    kept = np.diff(np.floor(np.cumsum(chances) + rng.random()), prepend=0) > 0
    frequencies, heights = frequencies[kept], np.sqrt(variances[kept] / chances[kept])
    return Layer(
        np.vstack([frequencies, frequencies, SLOW * axes]).T,
        np.repeat([0, np.pi / 2, 0], [len(heights), len(heights), len(axes)]),
        np.concatenate([heights, heights, np.exp(settings.slopes / 2)[sample.columns] / SLOW]),
    )


def _gaussian_spectrum(
    variance: float, rates: Vector, count: int, rng: np.random.Generator
) -> tuple[Matrix, Vector]:
    # Widening many inputs at once would leave all the weight to a few waves.
    relevance = rates / rates.max()
    widening = 1 + (WIDENING - 1) * relevance * min(1, 4 / (relevance @ relevance))
    normal = ndtri(_latin_hypercube(count, len(rates), rng))
    shares = np.exp(0.5 * normal**2 @ (1 - widening**2))
    return normal * widening * rates, variance * shares / shares.sum()


def _matern_spectrum(
    variance: float, rates: Vector, count: int, rng: np.random.Generator
) -> tuple[Matrix, Vector]:
    """A Student's t with five degrees of freedom: a normal over the root of a gamma variable."""
    points = _latin_hypercube(count, len(rates) + 1, rng)
    gamma = gammaincinv(GAMMA_SHAPE, np.sort(points[:, 0]))
    shares = gamma ** (2.5 - GAMMA_SHAPE)
    frequencies = ndtri(points[:, 1:]) * rates * np.sqrt(2.5 / gamma)[:, None]
    return frequencies, variance * shares / shares.sum()


def _latin_hypercube(count: int, size: int, rng: np.random.Generator) -> Matrix:
    return rng.permuted(np.tile((np.arange(count) + 0.5) / count, (size, 1)), axis=1).T
