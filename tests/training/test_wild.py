"""Slips in the targets are left out and named, and long tails that are real are not."""

import numpy as np
import pytest

from talweg import MLPRegressor
from talweg.auto.screening import without_wild_rows
from talweg.learners.options import Options
from talweg.training.reading import read_examples


def left_out(X, y):
    return list(without_wild_rows(read_examples(X, y, Options(), 0), Options()).wild_rows)


def targets(rng, n):
    X = rng.normal(size=(n, 4))
    return X, {
        "plain": 20 + 3 * X[:, 0] + 2 * np.sin(X[:, 1]) + rng.normal(0, 0.3, n),
        "skewed": np.exp(3 + X[:, 0] + 0.7 * X[:, 1] + rng.normal(0, 0.2, n)),
        "counts": rng.poisson(np.exp(X[:, 0] + 0.5)).astype(float),
    }


@pytest.mark.parametrize("n", [150, 1000, 30_000])
@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("plain", lambda y: 10 * y),
        ("plain", lambda y: [1e9, -999, 300]),
        ("skewed", lambda y: 1000 * y),
        ("skewed", lambda y: -9999),
        ("counts", lambda y: 9999),
    ],
)
def test_slips_are_found(rng, n, kind, spoil):
    X, all_targets = targets(rng, n)
    y, rows = all_targets[kind], [7, 80, n - 1]
    y[rows] = spoil(y[rows])
    assert left_out(X, y) == left_out(X, np.column_stack([X[:, 2], y])) == rows


def test_a_slip_inside_the_range_is_found(rng):
    X, all_targets = targets(rng, 1000)
    y = all_targets["plain"]
    row = int(np.argsort(y)[30])
    y[row] = np.quantile(y, 0.97)
    assert left_out(X, y) == [row]


REAL = {
    "pareto": lambda X, rng: np.exp(X[:, 0] / 2) * (1 + rng.pareto(1.5, len(X))),
    "log-normal": lambda X, rng: np.exp(X[:, 0] + rng.normal(0, 1.5, len(X))),
    "student": lambda X, rng: X[:, 0] + rng.standard_t(2, len(X)),
    "claims": lambda X, rng: (rng.random(len(X)) < 0.01) * rng.lognormal(5, 1, len(X)),
    "rare peak": lambda X, rng: X[:, 0] + 200 * (X[:, 1] > 2.5) + rng.normal(0, 0.3, len(X)),
    "corner": lambda X, rng: X[:, 0] + 200 * (X[:, 1:3] > 1.4).all(axis=1),
    "pole": lambda X, rng: 1 / (np.abs(X[:, 0]) + 0.003),
}


@pytest.mark.parametrize("kind", REAL)
def test_a_real_tail_keeps_its_rows(rng, kind):
    for _ in range(5):
        X = rng.normal(size=(1000, 10))
        assert left_out(X, REAL[kind](X, rng)) == []


def test_a_far_row_that_follows_the_law_stays(rng):
    X = rng.normal(size=(300, 3))
    X[5, 0] = 300
    assert left_out(X, 2 * X[:, 0] + rng.normal(0, 0.1, 300)) == []


def test_a_negative_slip_does_not_cost_a_target_its_log_scale(rng):
    X, all_targets = targets(rng, 1600)
    y = all_targets["skewed"]
    y[11] = -4321.5
    model = MLPRegressor(effort="quick", random_state=0).fit(X[:600], y[:600])
    assert model.wild_rows_ == [11] and model.candidates_[0]["log_target"]
    assert np.median(np.abs(model.predict(X[600:]) / y[600:] - 1)) < 0.17
