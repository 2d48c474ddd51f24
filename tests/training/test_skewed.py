"""Means, signs and intervals of targets that are skewed or lie against zero."""

import numpy as np
import pandas as pd
import pytest

from talweg import MLPRegressor

# Each gives targets with the mean exp(x₀), by a law that may depend on x₁.
LAWS = {
    "log-normal of two sizes": lambda X, rng: (
        np.exp(X[:, 0]) * rng.lognormal(-((s := np.where(X[:, 1] > 0, 1, 0.3)) ** 2) / 2, s)
    ),
    "gamma": lambda X, rng: np.exp(X[:, 0]) * rng.gamma(1, 1, len(X)),
    "costs, mostly zero": lambda X, rng: (
        np.exp(X[:, 0]) * (rng.random(len(X)) < 0.4) * rng.gamma(3, 1 / 1.2, len(X))
    ),
    "counts": lambda X, rng: rng.poisson(np.exp(X[:, 0])),
}


def quick(X, y):
    return MLPRegressor(effort="quick", random_state=0).fit(X, y)


@pytest.mark.parametrize("law", LAWS)
def test_totals_are_right_for_subgroups_and_nothing_is_negative(rng, law):
    X, new = rng.uniform(-2, 2, (2, 6000, 2))
    model, y = quick(X, LAWS[law](X, rng)), LAWS[law](new, rng)
    for group in new[:, 1] > 0, new[:, 1] < 0, new[:, 0] < 0:
        assert model.predict(new[group]).sum() == pytest.approx(np.exp(new[group, 0]).sum(), 0.1)
    low, high = model.predict_interval(new)
    assert model.predict(10 * new).min() >= 0 and low.min() >= 0
    assert np.mean(y < low) < 0.07 and 0.03 < np.mean(y > high) < 0.07
    assert np.mean(y < low) > 0.03 or y.min() == 0


def test_few_skewed_rows_have_a_low_bound_above_zero(rng):
    X = rng.normal(size=(3200, 2))
    y = np.exp(3 + X[:, 0] + rng.normal(size=3200))
    low, high = quick(X[:200], y[:200]).predict_interval(X[200:])
    assert 0.02 < np.mean(y[200:] < low) < 0.09 and 0.02 < np.mean(y[200:] > high) < 0.09


@pytest.mark.parametrize("n", [40, 1000])
def test_a_linear_law_goes_through_zero(rng, n):
    X = rng.uniform(0, 1, (n, 2))
    y = 1 + 3 * X[:, 0] + X[:, 1] + rng.normal(0, 0.05, n)
    assert y.min() > 0 and quick(X, y).predict([[-0.8, 0]])[0] < -0.5


@pytest.mark.parametrize("scale", [lambda y: y, np.exp])
def test_a_gap_or_a_level_that_training_never_had_widens_the_interval(rng, scale):
    X = pd.DataFrame({"x": rng.normal(size=3000), "shop": rng.choice(list("abcdef"), 3000)})
    effects = dict(zip("abcdef", np.linspace(-1.5, 1.5, 6), strict=True))
    y = scale(X["x"] + X["shop"].map(effects) + rng.normal(0, 0.1, 3000))
    model = quick(X[:1000], y[:1000])
    for unknown in {"x": np.nan}, {"shop": "new"}, {"shop": None}:
        low, high = model.predict_interval(X[1000:].assign(**unknown))
        assert np.mean((low < y[1000:]) & (y[1000:] < high)) > 0.8, unknown
