import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

from talweg import MLPRegressor


def fit(X, y, **settings):
    return MLPRegressor(random_state=0, n_jobs=1, **{"effort": "quick"} | settings).fit(X, y)


@pytest.fixture(scope="session", name="fit")
def fit_fixture():
    return fit


@pytest.fixture(scope="session")
def bowl():
    """Runs of (a − 0.3)² + 2(b + 0.4)² + 1 on [−1, 1]², and their model."""
    X = 2 * qmc.LatinHypercube(2, seed=0).random(30) - 1
    return X, fit(X, (X[:, 0] - 0.3) ** 2 + 2 * (X[:, 1] + 0.4) ** 2 + 1)


@pytest.fixture(scope="session")
def parts():
    """The lowest cost, 0, is with a width of 7 for brass, 4 ribs and a coat."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "width": rng.uniform(0, 10, 90),
            "ribs": rng.integers(1, 9, 90),
            "metal": rng.choice(["steel", "brass", "=tin"], 90),
            "coated": rng.random(90) < 0.5,
            "rig": 3.5,
        }
    )
    is_brass = X["metal"] == "brass"
    cost = (X["width"] - 3 - 4 * is_brass) ** 2 / 10 + (X["ribs"] - 4.3) ** 2 / 5 - 0.018
    return X, fit(X, (cost + 2 * ~is_brass + ~X["coated"]).rename("cost"))
