"""The evidence, the layer and the posterior, against textbook formulas and refitting."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import talweg
from talweg.waves.evidence import Evidence
from talweg.waves.kernel import Kernel, Sample
from talweg.waves.layer import draw_layer
from talweg.waves.posterior import Posterior


def sample_of(rng, n_rows=25, least_noise=(0.0, 0.0), groups=9):
    inputs = rng.random((n_rows, 4)) - 0.5
    targets, shapes = rng.normal(size=(n_rows, 2)), rng.uniform(0.5, 2, (2, n_rows))
    columns, groups = np.array([0, 1, 2, 2]), np.arange(n_rows) % groups
    return Sample(inputs, columns, targets, shapes, groups, np.array(least_noise))


def naive_covariance(kernel, settings, inputs):
    """Without noise and groups."""
    steps = inputs[:, None] - inputs
    r = np.linalg.norm(steps * np.exp(settings.rates)[kernel.columns], axis=2)
    gaussian, matern = np.exp(settings.amplitudes[:2])
    total = gaussian * np.exp(-(r**2) / 2)
    total += matern * (1 + 5**0.5 * r + 5 / 3 * r**2) * np.exp(-(5**0.5) * r)
    total += inputs * np.exp(settings.slopes)[kernel.columns] @ inputs.T
    waves = np.cos(steps[..., None] * kernel.frequencies) * kernel.spectrum(settings).variances
    return total + waves.sum(axis=(2, 3))


@pytest.mark.parametrize("least_noise", [(0.0, 0.0), (0.0, 0.5)])
def test_the_gradient_of_the_evidence(rng, least_noise):
    sample = sample_of(rng, least_noise=least_noise)
    kernel = Kernel(sample)
    x = rng.normal(size=len(kernel.prior_stds))
    assert talweg.check_gradient(Evidence(kernel, sample), x, jac=True) < 1e-6


def test_the_evidence_is_the_normal_density_of_the_targets_contrasts(rng):
    sample = sample_of(rng)
    kernel, contrasts = Kernel(sample), np.diff(np.eye(25), axis=0)
    values, naive = [], []
    for x in rng.normal(size=(2, len(kernel.prior_stds))):
        settings = kernel.settings(x)
        full = naive_covariance(kernel, settings, sample.inputs)
        full += np.exp(settings.amplitudes[2]) * (sample.groups[:, None] == sample.groups)
        full += np.diag(np.exp(settings.noises) @ sample.noise_shapes)
        shape, total = contrasts @ full @ contrasts.T, 0
        for target in (contrasts @ sample.targets).T:
            scale = target @ np.linalg.solve(shape, target) / 24
            total -= multivariate_normal(cov=scale * shape).logpdf(target)
        values.append(Evidence(kernel, sample).factorize(x).value)
        naive.append(total)
    assert np.diff(values) == pytest.approx(np.diff(naive), abs=1e-6)


def test_the_layer_has_the_kernels_covariance(rng):
    sample = sample_of(rng, groups=25)
    kernel = Kernel(sample)
    evidence = Evidence(kernel, sample)
    at = evidence.factorize(kernel.start())
    layers = (draw_layer(evidence, at, 25, rng)(sample.inputs) for _ in range(20))
    mean = np.mean([units @ units.T for units in layers], axis=0)
    wanted = naive_covariance(kernel, at.settings, sample.inputs)
    center = np.eye(25) - 1 / 25  # The bias takes care of whatever all rows share.
    assert np.abs(center @ (mean - wanted) @ center).max() < 0.02 * wanted.max()


@pytest.mark.parametrize("n_units", [8, 60])
def test_the_posterior_is_that_of_ridge_regression_refitted_without_each_group(rng, n_units):
    units, noise = rng.normal(size=(30, n_units)), rng.uniform(0.5, 2, 30)
    targets = units[:, :2] + rng.normal(size=(30, 2)) * [0.1, 3]
    groups = np.append(np.arange(10), 10 + np.arange(20) // 4)
    posterior = Posterior(units, targets, noise, np.array([0.1, 100.0]))
    errors, variances = posterior.leave_out(groups)

    def refit(rows, k):
        weighted = units[rows].T / (posterior.factors[k] * noise[rows])
        covariance = np.linalg.inv(weighted @ units[rows] + np.eye(n_units))
        return covariance @ weighted @ targets[rows, k], covariance

    for k in range(2):
        assert posterior.weights()[:, k] == pytest.approx(refit(groups >= 0, k)[0])
        for row, group in enumerate(groups):
            weights, covariance = refit(groups != group, k)
            variance = units[row] @ covariance @ units[row] + posterior.factors[k] * noise[row]
            assert errors[row, k] == pytest.approx(targets[row, k] - units[row] @ weights)
            assert variances[row, k] == pytest.approx(posterior.scales[k] * variance)

    posterior = Posterior(units, targets[:, :1], noise, np.array([2.0]))
    wanted = refit(groups >= 0, 0)[1]
    assert np.abs(np.cov(posterior.draws(20_000, rng)) - wanted).max() < 0.05 * wanted.max()
