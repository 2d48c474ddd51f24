import signal

import numpy as np
import pytest


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell starts background jobs with Ctrl-C ignored, and several tests press it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def seeded():
    """A fit with no `random_state` draws its seed from NumPy's global generator."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def noisy(rng):
    """300 rows of a smooth function of three columns, with noise of 0.1."""
    X = rng.uniform(-2, 2, (300, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + rng.normal(0, 0.1, 300)
