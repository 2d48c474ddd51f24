"""A form of a table as a fitted layer of waves, with what is known of its errors."""

from typing import NamedTuple

import numpy as np

from talweg.optimize.objective import Matrix
from talweg.waves.layer import draw_layer
from talweg.waves.posterior import Posterior
from talweg.waves.search import Form

DRAWS = 32  # So many draws give a standard deviation to within an eighth.
NOISE_FACTORS = 10 ** np.arange(-4, 6.1, 0.25)  # tried on the noise that the search found


class Solution(NamedTuple):
    """Layers have their biases in the last row. All figures are in the sample's units."""

    first: Matrix  # the frequencies and phases
    last: Matrix  # [unit, target]
    draws: Matrix  # [unit, draw]: departures from `last`, for a target of scale one
    scales: Matrix  # the variance that `draws` is to have, for each target
    noises: Matrix  # [kind, target]: the variance of a new row's noise, where its shape is one
    errors: Matrix  # of each row, had its group been left out
    doubts: Matrix  # the variance of each of `errors` that is not noise
    tuned_share: float  # by which the settings have been fitted to the same rows


def solve(form: Form, rng: np.random.Generator) -> Solution:
    """Fit all rows of a form with the settings found for it."""
    sample, evidence = form.sample, form.evidence()
    at, targets = evidence.factorize(form.x), sample.targets
    layer = draw_layer(evidence, at, len(targets), rng)
    waves, levels = layer(sample.inputs), np.exp(at.settings.noises)
    offset = np.exp(at.settings.amplitudes[2]) * form.kernel.has_groups
    # A group's offset is a unit of its own, which new rows lack. For a lone row it is noise.
    sizes = np.bincount(sample.groups)
    flags = sample.groups[:, None] == np.flatnonzero(sizes > 1)
    noise = levels @ sample.noise_shapes + offset * (sizes[sample.groups] == 1)
    bias = np.sqrt(np.mean((waves**2).sum(axis=1) + noise) + offset)
    units = np.column_stack([waves, np.full(len(waves), bias), np.sqrt(offset) * flags])
    posterior = Posterior(units, targets, noise, NOISE_FACTORS)

    information = evidence.information(at)
    heights = np.append(layer.heights, bias)[:, None]
    errors, variances = posterior.leave_out(sample.groups)
    noises = np.outer(levels, posterior.factors * posterior.scales)
    noises[0] += offset * posterior.scales
    return Solution(
        np.vstack([layer.frequencies, layer.phases]),
        heights * posterior.weights()[: len(heights)],
        heights * posterior.draws(DRAWS, rng)[: len(heights)],
        posterior.scales,
        noises,
        errors,
        np.maximum(variances - sample.noise_shapes.T @ noises, 0),
        float(np.sum(information / (1 + information)) / targets.size),
    )
