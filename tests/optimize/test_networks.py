"""The full-batch methods at their defaults on a network, whose curvature grows as it learns."""

import numpy as np
import pytest

import talweg
from talweg.optimize.methods.registry import METHODS

X = np.linspace(0, 1, 100)[:, None]
SINE = np.sin(2 * np.pi * X[:, 0])


@pytest.mark.parametrize("solver", [name for name, kind in METHODS.items() if not kind.stochastic])
def test_ten_units_fit_a_sine(solver):
    model = talweg.MLPRegressor((10,), activation="tanh", solver=solver, random_state=0)
    assert model.fit(X, SINE).score(X, SINE) > 0.99


def test_levenberg_marquardt_needs_few_iterations():
    settings = {"solver": "lm", "alpha": 0, "early_stopping": False, "max_iter": 15}
    for hidden in (10,), (20, 20):  # without and with corrections
        model = talweg.MLPRegressor(hidden, activation="tanh", random_state=0, **settings)
        assert model.fit(X, SINE).score(X, SINE) > 0.99999
